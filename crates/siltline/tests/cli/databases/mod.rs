//! Database sources.
