//! Tests of `siltline-load`.
