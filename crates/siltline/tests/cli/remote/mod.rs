//! Sources on buckets and file servers, and tables on object storage.

mod conformance;
mod oauth;
mod servers;
mod sources;
mod storage;

pub use servers::{Bucket, S3};
