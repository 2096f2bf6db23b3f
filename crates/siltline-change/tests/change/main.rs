//! Tests of `siltline-change`.

mod casts;
mod hashes;
