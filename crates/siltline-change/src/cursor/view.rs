//! The cursor of a materialized view.
//!
//! A row may be stamped before a view ran and be loaded after. So beside its position the cursor
//! notes the commit at which each input stood, and a cautious view goes on from before the earliest
//! stamp among the rows that have arrived since. That holds whatever cursor an input has, and
//! through any chain of views.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Mark;
use super::watermark::Rules;
use crate::{Checked, Extraction, Request, SourceError};

/// Runs a view's scripts on some engine. The cursor is not its concern.
pub trait Transform: Send {
    /// Runs the full script or, given `since`, the incremental one with that value for `?`.
    fn run(&mut self, since: Option<Mark>, request: &Request<'_>) -> Result<Extraction, SourceError>;

    /// Checks the scripts, doing as little as it can.
    fn check(&mut self, request: &Request<'_>) -> Result<Checked, SourceError>;
}

/// Where an input stood just before the view read it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputCommit {
    /// Tells a table from one that was deleted and made anew.
    pub table_id: String,
    pub commit: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ViewCursor {
    /// The highest value written, or the start of the last transformation.
    pub position: Option<Mark>,
    /// By `Schema.object`.
    #[serde(default)]
    pub inputs: BTreeMap<String, InputCommit>,
}

impl ViewCursor {
    pub fn position(&self) -> Option<Mark> {
        self.position
    }
}

/// Moves `bound`, a value for `?`, back until it lets in a row that arrived with the stamp `arrival`.
/// The error is a whole message.
pub fn behind_arrival(bound: Mark, arrival: Option<Mark>, rules: &Rules) -> Result<Mark, String> {
    match arrival {
        Some(arrival) => Ok(bound.min(Rules { lookback: None, ..*rules }.bound_since(arrival)?)),
        None => Ok(bound),
    }
}
