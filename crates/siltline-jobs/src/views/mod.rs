//! Stage 2: materialized views.

use siltline_change::Checked;
use siltline_project::{Object, Project};

use crate::JobError;
use crate::engine::Workspace;
use crate::job::Job;

/// Every view, in the order of what they read.
pub(crate) fn order(project: &Project) -> Result<Vec<&Object>, JobError> {
    Ok(project.objects().filter(|object| object.as_view().is_some()).collect())
}

pub(crate) fn run(job: &Job, views: &[&Object]) -> Result<(), JobError> {
    views.iter().for_each(|view| job.fail(view, "views are not built yet"));
    Ok(())
}

pub(crate) fn check(_workspace: &Workspace, _view: &Object) -> Result<Checked, JobError> {
    Err(JobError::Failed("views are not built yet".to_owned()))
}
