//! The cursor that holds the files that a table has loaded.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {}

impl Ledger {
    pub fn describe(&self) -> Option<String> {
        None
    }

    pub fn attachments(&self) -> Vec<String> {
        Vec::new()
    }
}
