//! Change logs.
