//! Tests of `siltline-project`.
