//! Tests of `siltline-query`.
