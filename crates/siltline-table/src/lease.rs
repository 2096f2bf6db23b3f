//! The lock of a table on object storage.

use siltline_change::Context;

use crate::{Result, Storage, TableError};

pub(crate) struct Lease;

impl Lease {
    /// `None` while someone else holds it.
    pub(crate) fn try_acquire(storage: &Storage, _context: &Context) -> Result<Option<Self>> {
        Err(TableError::Unsupported { url: storage.url_of(""), what: "object storage".into() })
    }

    pub(crate) fn check_held(&self) -> Result<()> {
        Ok(())
    }
}
