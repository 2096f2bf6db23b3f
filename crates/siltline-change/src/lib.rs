//! The words that Siltline sources, tables and loads share.
