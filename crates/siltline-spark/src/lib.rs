//! Views and rewrites on Apache Spark, through `spark-submit` and a small Python runner.
//!
//! Spark never touches a table's log. It is given lists of Parquet files and dead rows, and writes
//! Parquet to a scratch folder; Siltline commits. So Spark needs no extra jar, and an application
//! that dies has changed nothing.

mod application;
mod error;
mod installation;
mod mentions;
mod process;
mod properties;
mod protocol;
mod questions;
mod rewrite;
mod scratch;
mod spark;
mod view;

pub use error::SparkError;
pub use mentions::reads;
pub use questions::{ComputedRows, Inputs};
pub use spark::{Hadoop, Spark};
pub use view::SparkView;

pub type Result<T> = std::result::Result<T, SparkError>;
