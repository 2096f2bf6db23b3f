//! Opens the storage that a project names.

use siltline_change::{Context, SourceError};
use siltline_project::{Project, StorageLocation};
use siltline_table::Storage;

pub fn open(project: &Project, _context: &Context) -> Result<Storage, SourceError> {
    match &project.settings.storage {
        StorageLocation::Local(folder) => Ok(Storage::local(folder)),
        StorageLocation::Remote(_) => Err(SourceError::Definition("object storage is not built yet".to_owned())),
    }
}
