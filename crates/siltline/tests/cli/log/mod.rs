//! Log-based loads.
