//! Why a request was not served, in terms that HTTP and the PostgreSQL wire can both report.

use std::fmt::Display;

use siltline_jobs::JobError;
use siltline_jobs::plans::PlanError;
use siltline_jobs::project::DefinitionError;
use siltline_jobs::project::edit::EditError;
use siltline_jobs::query::QueryError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProblemKind {
    Invalid,
    /// SQL names a table that is not there.
    UnknownTable,
    /// A definition is well formed, but does not work on its source or data.
    CheckFailed,
    /// The SQL would write, or reach outside the project's tables.
    NotReadOnly,
    /// The work was cancelled, or ran out of time.
    Stopped,
    NotSignedIn,
    Forbidden,
    NotFound,
    WrongMethod,
    Conflict,
    TooLarge,
    Throttled,
    Busy,
    Internal,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
}

pub(crate) type Result<T> = std::result::Result<T, Problem>;

impl ProblemKind {
    pub(crate) fn because(self, message: impl Display) -> Problem {
        Problem { kind: self, message: message.to_string() }
    }
}

impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Self {
        ProblemKind::Internal.because(format!("the server's own database, .silt/server.db, failed: {error}"))
    }
}

impl From<arrow::error::ArrowError> for Problem {
    fn from(error: arrow::error::ArrowError) -> Self {
        ProblemKind::Invalid.because(error)
    }
}

impl From<serde_json::Error> for Problem {
    fn from(error: serde_json::Error) -> Self {
        ProblemKind::Internal.because(error)
    }
}

impl From<DefinitionError> for Problem {
    fn from(error: DefinitionError) -> Self {
        ProblemKind::Invalid.because(error)
    }
}

impl From<EditError> for Problem {
    fn from(error: EditError) -> Self {
        match error {
            EditError::Definition(_) => ProblemKind::Invalid,
            EditError::ChangedMeanwhile(_) => ProblemKind::Conflict,
            EditError::Io { .. } => ProblemKind::Internal,
        }
        .because(error)
    }
}

impl From<PlanError> for Problem {
    fn from(error: PlanError) -> Self {
        match error {
            PlanError::Running(_) => ProblemKind::Conflict.because(error),
            PlanError::Job(error) => error.into(),
        }
    }
}

impl From<JobError> for Problem {
    fn from(error: JobError) -> Self {
        if error.is_usage() { ProblemKind::Invalid } else { ProblemKind::Internal }.because(error)
    }
}

impl From<QueryError> for Problem {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::NotReadOnly => ProblemKind::NotReadOnly,
            QueryError::UnknownObject(_) => ProblemKind::UnknownTable,
            QueryError::Cancelled | QueryError::TimedOut(_) => ProblemKind::Stopped,
            QueryError::Table(_) => ProblemKind::Internal,
            _ => ProblemKind::Invalid,
        }
        .because(error)
    }
}
