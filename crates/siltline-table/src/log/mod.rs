//! The Delta log: actions, snapshots and checkpoints.

pub(crate) mod actions;
pub(crate) mod checkpoint;
pub(crate) mod schema;
mod snapshot;

pub use snapshot::Snapshot;

use crate::{Result, Storage, StoredObject};

pub(crate) const FOLDER: &str = "_delta_log";

pub(crate) fn commit_path(commit: u64) -> String {
    format!("{FOLDER}/{commit:020}.json")
}

/// The commit that a file in the log's folder belongs to, and the rest of its name.
pub(crate) fn parse_path(path: &str) -> Option<(u64, &str)> {
    let (number, rest) = path.strip_prefix(FOLDER)?.strip_prefix('/')?.split_at_checked(20)?;
    Some((number.parse().ok()?, rest))
}

/// What a listing of the log's folder shows, in ascending order.
pub(crate) struct Listing {
    pub(crate) commits: Vec<(u64, chrono::DateTime<chrono::Utc>)>,
    pub(crate) checkpoints: Vec<checkpoint::Pointer>,
}

impl Listing {
    pub(crate) fn read(storage: &Storage) -> Result<Self> {
        Ok(Self::of(&storage.list(FOLDER)?))
    }

    pub(crate) fn of(objects: &[StoredObject]) -> Self {
        let (mut commits, mut checkpoints) = (Vec::new(), Vec::new());
        for object in objects {
            match parse_path(&object.path) {
                Some((commit, ".json")) => commits.push((commit, object.modified)),
                Some((commit, rest)) => checkpoints.extend(checkpoint::Pointer::from_name(commit, rest)),
                None => {}
            }
        }
        commits.sort_unstable();
        checkpoints.sort_unstable_by_key(|pointer| pointer.version);
        Self { commits, checkpoints }
    }

    /// The first commit whose state can still be worked out.
    pub(crate) fn oldest(&self) -> Option<u64> {
        match self.commits.first() {
            Some((0, _)) => Some(0),
            _ => self.checkpoints.first().map(|pointer| pointer.version),
        }
    }
}
