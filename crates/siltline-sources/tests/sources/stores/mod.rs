//! The places that hold files.
