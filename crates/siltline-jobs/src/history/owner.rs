//! Tells a job that is still alive from one whose process has died.
//!
//! The owner holds a file lock, which the system releases however the process ends. A process id
//! would not do: ids are reused, and in containers every run has the same one.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub(crate) struct Ownership {
    path: PathBuf,
    _lock: File,
}

fn lock_path(state_directory: &Path, job: u64) -> PathBuf {
    state_directory.join(format!("job-{job}.lock"))
}

impl Ownership {
    pub fn take(state_directory: &Path, job: u64) -> io::Result<Self> {
        let path = lock_path(state_directory, job);
        let file = File::create(&path)?;
        file.try_lock()?;
        Ok(Self { path, _lock: file })
    }

    /// In doubt, a job counts as alive. Clears away the file of a dead one.
    pub fn is_held(state_directory: &Path, job: u64) -> bool {
        let path = lock_path(state_directory, job);
        match File::open(&path).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => {
                fs::remove_file(path).ok();
                false
            }
            Ok(Err(TryLockError::WouldBlock | TryLockError::Error(_))) => true,
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }
}

impl Drop for Ownership {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}
