//! The key index: a few immutable sorted runs that map a key to its file, row and row hash.
//!
//! Each data file is covered by exactly one run, which lists every row that was live when the run
//! was made. Rows only ever die, so an entry counts if its file and row are still live. The index
//! is derived: a file that no sound run covers is simply read and indexed again.

mod block;
mod merge;
mod moves;
mod pages;
mod run;
mod scattered;
mod sorted;
mod sorter;
mod upkeep;

use serde::{Deserialize, Serialize};

pub(crate) use block::Entry;
pub(crate) use run::{Run, RunInfo, RunWriter};
pub use sorted::Sorted;
pub use sorter::{Change, Sorter};
pub(crate) use upkeep::{numbered_paths, similar_sizes};

pub(crate) const FOLDER: &str = "_index";

/// The index as a commit names it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IndexState {
    /// Of the files that the runs describe. It differs after another engine's commit, which may
    /// have brought dead rows back, and then no run is believed.
    pub fingerprint: String,
    pub runs: Vec<RunInfo>,
}
