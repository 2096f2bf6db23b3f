//! Stage 3: formulas, load filters, joins and their DDM.

use arrow::datatypes::SchemaRef;
use siltline_project::Object;

use crate::JobError;
use crate::engine::Workspace;
use crate::job::Job;

pub(crate) fn run(_job: &Job, _objects: &[&Object]) -> Result<(), JobError> {
    Ok(())
}

/// `schema` is what a full load would bring. Gives warnings.
pub(crate) fn check(_workspace: &Workspace, _object: &Object, _schema: &SchemaRef) -> Result<Vec<String>, JobError> {
    Ok(Vec::new())
}
