//! The places that hold files: folders, buckets and file servers.
