//! Tests of `siltline-jobs`.
