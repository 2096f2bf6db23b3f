//! Data purge.
