//! Tests of `siltline-jobs`.

mod engine;
