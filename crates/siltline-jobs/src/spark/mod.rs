//! Spark's part in a job.

use siltline_table::Rewriter;

use crate::job::Job;

#[derive(Default)]
pub(crate) struct Session {}

/// `None` if the job rewrites with the embedded engine.
pub(crate) fn rewriter(_job: &Job) -> Option<Box<dyn Rewriter + '_>> {
    None
}
