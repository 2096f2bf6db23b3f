//! Tests of `siltline`.
