//! The pipeline from a source's changes to one commit.
//!
//! Every load runs the same steps: conform to the table's types, keep out purged rows, hash, write,
//! resolve keys, commit. [`verify`] runs the first of them, and compares instead of writing.

mod columns;
mod conform;
mod drain;
mod error;
mod identity;
mod load;
mod rejects;
mod stored;
mod verify;

pub use drain::{KeepOut, RowFilter};
pub use error::LoadError;
pub use load::{LoadKind, LoadOptions, Loaded, RowCounts, check, horizon, load, upkeep_warning};
pub use verify::{Differences, Samples, Verified, verify};

type Result<T> = std::result::Result<T, LoadError>;
