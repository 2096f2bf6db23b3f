//! Tests of the sources.

mod files;
mod log;
