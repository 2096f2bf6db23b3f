//! A store whose n-th write fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use futures::stream::BoxStream;
use object_store::path::Path;
use object_store::*;

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// The write does not happen.
    Refused,
    /// The write happens, and reports a failure.
    Unconfirmed,
    /// Neither it nor any later write happens.
    DiskFull,
    /// The write happens, and nothing answers from then on.
    Cut,
}

pub const FAULTS: [Fault; 4] = [Fault::Refused, Fault::Unconfirmed, Fault::DiskFull, Fault::Cut];

#[derive(Debug)]
pub struct Faulty {
    pub inner: Arc<dyn ObjectStore>,
    pub fault: Fault,
    pub failing_write: usize,
    pub writes: Arc<AtomicUsize>,
}

fn injected() -> Error {
    Error::Generic { store: "test", source: "injected fault".into() }
}

impl std::fmt::Display for Faulty {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a failing store")
    }
}

#[async_trait]
impl ObjectStore for Faulty {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let write = self.inner.put_opts(location, payload, options);
        match (self.writes.fetch_add(1, Ordering::SeqCst).cmp(&self.failing_write), self.fault) {
            (std::cmp::Ordering::Less, _) | (std::cmp::Ordering::Greater, Fault::Refused | Fault::Unconfirmed) => {
                write.await
            }
            (std::cmp::Ordering::Equal, Fault::Unconfirmed | Fault::Cut) => write.await.and(Err(injected())),
            _ => Err(injected()),
        }
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        if matches!(self.fault, Fault::Cut) && self.writes.load(Ordering::SeqCst) > self.failing_write {
            return Err(injected());
        }
        self.inner.get_opts(location, options).await
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.inner.put_multipart_opts(location, options).await
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.inner.delete_stream(locations)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}
