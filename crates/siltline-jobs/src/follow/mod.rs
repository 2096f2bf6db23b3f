//! Keeps applying change logs.

use siltline_project::Object;

use crate::JobError;
use crate::job::Job;

pub(crate) fn run(_job: &Job, _objects: &[&Object]) -> Result<(), JobError> {
    Err(JobError::Failed("--follow is not built yet".to_owned()))
}
