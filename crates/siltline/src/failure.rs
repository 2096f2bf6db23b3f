//! Why a command ended without its result.

use std::fmt::Display;
use std::process::ExitCode;

use serde_json::json;
use siltline_jobs::project::DefinitionError;
use siltline_jobs::{JobError, JobStatus, Report};

use crate::output;

pub const USAGE_STATUS: u8 = 2;

/// A command's exit status, or what to tell the user in its place.
pub type Outcome = Result<ExitCode, Failure>;

#[derive(Debug)]
pub struct Failure {
    message: String,
    is_usage: bool,
    /// Of the job that was refused, for `--json`.
    report: Option<Box<Report>>,
}

impl Failure {
    /// Exit status 1: the work could not be done.
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), is_usage: false, report: None }
    }

    /// Exit status 2: the command or the definitions have to change.
    pub fn usage(message: impl Display) -> Self {
        Self { is_usage: true, ..Self::new(message) }
    }

    pub fn of_job(self, report: Report) -> Self {
        let report = Report { status: JobStatus::Failed, error: Some(self.message.clone()), ..report };
        Self { report: Some(Box::new(report)), ..self }
    }

    pub fn show(self, as_json: bool) -> ExitCode {
        output::error(&self.message);
        if as_json {
            let json = self
                .report
                .map_or_else(|| json!({ "status": "failed", "error": self.message }), |report| json!(report));
            // Nothing is left to tell if standard output fails too.
            output::json(&json).ok();
        }
        ExitCode::from(if self.is_usage { USAGE_STATUS } else { 1 })
    }
}

impl From<JobError> for Failure {
    fn from(error: JobError) -> Self {
        if error.is_usage() { Self::usage(error) } else { Self::new(error) }
    }
}

impl From<DefinitionError> for Failure {
    fn from(error: DefinitionError) -> Self {
        Self::usage(error)
    }
}

pub fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
