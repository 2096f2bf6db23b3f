//! What a job hands down to the libraries: time, threads, memory and the means to stop.

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use chrono::{DateTime, Utc};

/// This machine's time. Cursors on a database use that database's clock instead.
pub trait Clock: Debug + Send + Sync {
    fn now(&self) -> DateTime<Utc>;
}

#[derive(Debug, Clone, Copy, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> DateTime<Utc> {
        Utc::now()
    }
}

/// A request to stop. Clones share it; work polls it between batches.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// The underlying flag, for signal handlers.
    pub fn flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.0)
    }
}

/// The resources of one piece of work.
#[derive(Debug, Clone)]
pub struct Context {
    pub clock: Arc<dyn Clock>,
    /// A multi-threaded runtime for asynchronous drivers. Siltline's own interfaces block, so call
    /// them from ordinary threads (or `spawn_blocking`), never from a task.
    pub runtime: tokio::runtime::Handle,
    pub cancel: Cancel,
    /// Threads that this work may keep busy; at least 1.
    pub threads: usize,
    /// Working memory, beyond which this work spills to `scratch`.
    pub memory_bytes: usize,
    /// A local folder for spills and caches. It may not exist yet, and an erase empties it.
    pub scratch: PathBuf,
}
