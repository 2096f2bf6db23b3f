//! The purge job.

use serde::{Deserialize, Serialize};
use siltline_project::Object;

use crate::JobError;
use crate::job::Job;

pub(crate) fn run(_job: &Job, _objects: &[&Object]) -> Result<(), JobError> {
    Err(JobError::Failed("purge is not built yet".to_owned()))
}

/// For `silt check`; `schema` is what a full load would bring. Gives warnings.
pub(crate) fn check(
    _workspace: &crate::engine::Workspace,
    _object: &Object,
    _schema: &arrow::datatypes::SchemaRef,
) -> Result<Vec<String>, JobError> {
    Ok(Vec::new())
}

/// An object's `purge` in a report. The command line prints its `Display` after the object's name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PurgeDetail {
    pub receipt: Option<String>,
}

impl std::fmt::Display for PurgeDetail {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.receipt.iter().try_for_each(|receipt| write!(formatter, "receipt {receipt}"))
    }
}

pub(crate) fn keep_out<'a>(_job: &'a Job, _object: &'a Object) -> Box<siltline_load::KeepOut<'a>> {
    Box::new(|_, _| Err("purge rules are not built yet".into()))
}
