//! Data files: their entries in the log, their Parquet, statistics and deletion vectors.

pub(crate) mod deletion_vector;
mod encoding;
mod file;
mod reader;
mod statistics;
pub(crate) mod writer;

pub use file::DataFile;
pub(crate) use reader::read;
pub use reader::{Batches, read_parquet, without_rows};
pub use statistics::{ColumnStatistics, FileStatistics};
