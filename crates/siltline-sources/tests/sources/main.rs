//! Tests of the sources.

mod files;
mod log;
mod sql;
mod stores;
