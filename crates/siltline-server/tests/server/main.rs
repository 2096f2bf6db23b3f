//! Tests of `siltline-server`.
