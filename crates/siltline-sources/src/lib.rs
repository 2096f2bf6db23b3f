//! Databases, files and change logs, decoded into changes.

pub mod discovery;
pub mod files;
pub mod log;
pub mod stores;
