//! Remote file stores, and tables on object storage.
