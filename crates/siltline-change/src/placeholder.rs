//! Finds the `?` placeholders of an update query or script.
