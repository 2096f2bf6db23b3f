//! Hashes of keys and rows.
