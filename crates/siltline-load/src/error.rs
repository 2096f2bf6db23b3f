//! Why a load failed. Whatever the reason, the table and its cursor are as they were.

use siltline_change::{Cause, SourceError};
use siltline_table::TableError;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("{0}")]
    Source(#[from] SourceError),
    #[error("{0}")]
    Table(#[from] TableError),
    #[error("{0}. Nothing was loaded; `on_bad_row = \"reject\"` sets such rows aside instead")]
    BadRow(Box<siltline_change::BadRow>),
    #[error("its {setting} has changed from {was} to {now} since it was loaded. Run `silt load --full {object}`")]
    Redefined { object: String, setting: &'static str, was: String, now: String },
    #[error("{place} has no key column `{column}`; its columns are {found}. Correct `key`, or add the column")]
    NoKeyColumn { place: String, column: String, found: String },
    #[error("the source has no columns yet, so there is no table to make. Load again once it has data")]
    NoColumns,
    #[error("`--since` needs a `key`: without one, the rows read again would appear twice")]
    SinceWithoutKey,
    #[error("the extraction had to start again {0} times. Load again when the source has stopped changing")]
    Unsettled(usize),
    #[error("the purge rules in force cannot be applied: {0}. Correct the rules and purge again, or remove them")]
    KeepOut(Cause),
    #[error("it was never loaded, so there is nothing to compare. Run `silt load` first")]
    NeverLoaded,
    #[error("a repair would delete {extra} of its {total} rows. Check the source, and add `--force` if that is right")]
    MassDeletion { extra: u64, total: u64 },
}

impl From<arrow::error::ArrowError> for LoadError {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::Table(error.into())
    }
}
