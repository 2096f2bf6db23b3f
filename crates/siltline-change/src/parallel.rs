//! Runs work on a bounded number of threads, stopping at the first error.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::sync_channel;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// For every thread that may plan or evaluate SQL, which is done recursively. Only the part in use takes memory.
pub const STACK_BYTES: usize = 64 << 20;

/// Locks a mutex. A panic elsewhere is already on its way up, so poisoning adds nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The items that the workers of [`workers`] share. It runs dry once one of them has failed.
pub struct Queue<T> {
    items: Mutex<std::vec::IntoIter<T>>,
    failed: AtomicBool,
}

impl<T> Queue<T> {
    pub fn take(&self) -> Option<T> {
        if self.has_failed() { None } else { lock(&self.items).next() }
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }
}

/// Runs `work` on up to `threads` threads, this one among them, and gives each one's result.
pub fn workers<T: Send, R: Send, E: Send>(
    items: Vec<T>,
    threads: usize,
    work: impl Fn(&Queue<T>) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let count = threads.min(items.len());
    let queue = Queue { items: Mutex::new(items.into_iter()), failed: AtomicBool::new(false) };
    let run = || work(&queue).inspect_err(|_| queue.failed.store(true, Ordering::Relaxed));
    std::thread::scope(|scope| {
        // If the system grants fewer threads, those do all the work.
        let spawn = |_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run).ok();
        let others: Vec<_> = (1..count).filter_map(spawn).collect();
        let mut results = vec![run()];
        for other in others {
            results.push(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results.into_iter().collect()
    })
}

/// Applies `work` to every item, and gives the results in the items' order.
pub fn map<T: Send, R: Send, E: Send>(
    items: impl IntoIterator<Item = T>,
    threads: usize,
    work: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let per_worker = workers(items.into_iter().enumerate().collect(), threads, |queue| {
        std::iter::from_fn(|| queue.take()).map(|(index, item)| Ok((index, work(item)?))).collect::<Result<Vec<_>, E>>()
    })?;
    let mut results: Vec<_> = per_worker.into_iter().flatten().collect();
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// Visits the items on this thread, while another one makes the next few.
pub fn ahead<T: Send, E>(
    mut items: impl Iterator<Item = T> + Send,
    mut visit: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    const ITEMS_AHEAD: usize = 4;
    std::thread::scope(|scope| {
        let ((sender, made), items) = (sync_channel(ITEMS_AHEAD), &mut items);
        let make = move || items.try_for_each(|item| sender.send(item).ok());
        drop(std::thread::Builder::new().spawn_scoped(scope, make));
        made.into_iter().try_for_each(&mut visit)
    })?;
    // Some are left only if the system granted no thread.
    items.try_for_each(visit)
}
