//! One Delta table on storage, with its key index.
