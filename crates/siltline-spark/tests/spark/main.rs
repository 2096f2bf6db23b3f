//! Tests of `siltline-spark`.
