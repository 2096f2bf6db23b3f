//! Purge rules. The rules in force are stored as JSON in a table's commits, so these fields are
//! part of the table format: add fields with defaults, and never rename one.

use serde::{Deserialize, Serialize};

use crate::{ColumnPair, ObjectName, Period};

/// Has at least one of `window`, `retain` and `exclusions`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Purge {
    pub window: Option<Window>,
    pub retain: Option<String>,
    pub exclusions: Vec<Exclusion>,
    pub hold: Option<String>,
    pub keep_out: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub column: String,
    pub keep: Period,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exclusion {
    /// Another table or view, never an alias.
    pub set: ObjectName,
    /// Never empty, and never a formula on either side.
    pub on: Vec<ColumnPair>,
}
