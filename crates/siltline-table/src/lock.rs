//! The right to write to a table: a file lock on a local disk, a lease on object storage.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use crate::lease::Lease;
use crate::{Result, Snapshot, Table, TableError, Transaction};

pub(crate) const LOCK_PATH: &str = "_lock";
const LONGEST_WAIT: Duration = Duration::from_secs(30 * 60);

enum Guard {
    /// The operating system lets go when the process ends, however it ends.
    File {
        _held: File,
    },
    Lease(Lease),
}

/// A table that no one else writes to, and its latest snapshot.
pub struct Locked {
    pub(crate) table: Table,
    pub(crate) snapshot: Option<Snapshot>,
    guard: Guard,
}

impl Locked {
    pub(crate) fn acquire(table: Table) -> Result<Self> {
        let storage = &table.storage;
        let (mut waited, mut pause) = (Duration::ZERO, Duration::from_millis(2));
        let guard = loop {
            let guard = match storage.local_path(LOCK_PATH) {
                Some(path) => try_file_lock(&path).map_err(|cause| storage.error("lock", LOCK_PATH, cause))?,
                None => Lease::try_acquire(storage, &table.context)?.map(Guard::Lease),
            };
            if let Some(guard) = guard {
                break guard;
            }
            table.check_cancelled()?;
            if waited > LONGEST_WAIT {
                return Err(TableError::Busy { url: storage.url_of(""), minutes: LONGEST_WAIT.as_secs() / 60 });
            }
            std::thread::sleep(pause);
            waited += pause;
            pause = (pause * 2).min(Duration::from_millis(250));
        };
        let snapshot = table.snapshot()?;
        if let Some(what) = snapshot.as_ref().and_then(|snapshot| snapshot.header.protocol.unsupported_for_writing()) {
            return Err(TableError::Unsupported { url: storage.url_of(""), what });
        }
        Ok(Self { table, snapshot, guard })
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The latest commit, this holder's own included.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.snapshot.as_ref()
    }

    pub fn begin(&mut self) -> Transaction<'_> {
        Transaction::new(self)
    }

    /// To be asked before a commit or a deletion, as a lease can run out.
    pub(crate) fn check_held(&self) -> Result<()> {
        match &self.guard {
            Guard::File { .. } => Ok(()),
            Guard::Lease(lease) => lease.check_held(),
        }
    }
}

fn try_file_lock(path: &Path) -> std::io::Result<Option<Guard>> {
    // The store syncs only the folders that it makes itself, so these are synced here.
    let missing: Vec<&Path> = path.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
    for folder in missing.into_iter().rev() {
        std::fs::create_dir_all(folder)?;
        folder.parent().map(|parent| File::open(parent)?.sync_all()).transpose()?;
    }
    let file = File::options().create(true).truncate(false).write(true).open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(Guard::File { _held: file })),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}
