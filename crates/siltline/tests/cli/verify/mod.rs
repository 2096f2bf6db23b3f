//! Verify and repair.
