//! Incremental loads and data purge for Delta Lake tables.

fn main() {}
