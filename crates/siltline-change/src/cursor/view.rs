//! The cursor of a materialized view.

use serde::{Deserialize, Serialize};

use super::Mark;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ViewCursor {
    pub position: Option<Mark>,
}

impl ViewCursor {
    pub fn position(&self) -> Option<Mark> {
        self.position
    }
}
