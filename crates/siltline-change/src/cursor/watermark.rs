//! The cursor of a query: a time, a day or a number.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A value of a cursor column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Date(chrono::NaiveDate),
    Timestamp(chrono::NaiveDateTime),
    Instant(chrono::DateTime<chrono::Utc>),
    Integer(i64),
}

impl fmt::Display for Mark {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Date(day) => write!(formatter, "{day}"),
            Self::Timestamp(time) => write!(formatter, "{time:?}"),
            Self::Instant(time) => write!(formatter, "{time:?}"),
            Self::Integer(number) => write!(formatter, "{number}"),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Watermark {
    pub position: Option<Mark>,
}

impl Watermark {
    pub fn position(&self) -> Option<Mark> {
        self.position
    }
}
