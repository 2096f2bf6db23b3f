//! The cursor that holds the positions reached in a change log.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Offsets {}

impl Offsets {
    pub fn describe(&self) -> Option<String> {
        None
    }

    pub fn attachments(&self) -> Vec<String> {
        Vec::new()
    }
}
