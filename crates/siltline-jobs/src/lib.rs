//! Siltline jobs: load, purge, verify, plans and history.
