//! The verify and repair jobs.

use serde::{Deserialize, Serialize};
use siltline_project::Object;

use crate::JobError;
use crate::job::Job;

pub(crate) fn run(_job: &Job, _objects: &[&Object]) -> Result<(), JobError> {
    Err(JobError::Failed("verify is not built yet".to_owned()))
}

/// An object's `differences` in a report. The command line prints its `Display` after the object's name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Differences {
    pub missing: u64,
    pub extra: u64,
    pub different: u64,
    /// An erase resets this field in the job history.
    pub samples: Vec<String>,
}

impl std::fmt::Display for Differences {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} missing, {} extra, {} different", self.missing, self.extra, self.different)
    }
}
