//! Tests of `siltline-table`.
