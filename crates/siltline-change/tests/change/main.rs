//! Tests of `siltline-change`.
