//! Tests of `siltline-sources`.
