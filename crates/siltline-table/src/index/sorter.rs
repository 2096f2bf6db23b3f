//! An external sort of small per-row records. Data rows themselves are never sorted.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use siltline_change::Context;

use crate::{Result, TableError};

const RECORD_BYTES: usize = 48;
const MOST_CHUNK_RECORDS: usize = 1 << 20;
const FEW_STRAYS: usize = 64;
const SPILL_BUFFER_RECORDS: usize = 2048;

/// What is known of one row, or of one deletion.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Change {
    pub key: u128,
    /// The value of the cursor column. Among changes to one key the highest `(rank, order)` wins.
    pub rank: i64,
    pub order: u64,
    pub row_hash: u64,
    /// [`Self::NO_FILE`] for a deletion.
    pub file: u32,
    pub row: u32,
}

impl Change {
    pub const NO_FILE: u32 = u32::MAX;

    fn to_words(self) -> [u128; 3] {
        let pair = |high: u64, low: u64| u128::from(high) << 64 | u128::from(low);
        let place = u64::from(self.file) << 32 | u64::from(self.row);
        [self.key, pair(self.rank as u64, self.order), pair(self.row_hash, place)]
    }

    fn from_words([key, when, what]: [u128; 3]) -> Self {
        let (rank, row_hash) = ((when >> 64) as i64, (what >> 64) as u64);
        Self { key, rank, order: when as u64, row_hash, file: (what >> 32) as u32, row: what as u32 }
    }
}

enum Chunk {
    Memory(Vec<Change>),
    Spilled { file: Arc<File>, first: usize, records: usize },
}

/// One thread's part of a sort.
pub struct Sorter {
    scratch: PathBuf,
    chunk_records: usize,
    chunks_in_memory: usize,
    open: Vec<Change>,
    chunks: Vec<Chunk>,
    /// Has no name, so that a killed process leaves nothing behind. With its count of records.
    spill: Option<(Arc<File>, usize)>,
}

impl Sorter {
    /// The sorters of all the context's threads together keep a quarter of its memory.
    pub fn new(context: &Context) -> Self {
        let records = (context.memory_bytes / 4 / context.threads.max(1) / RECORD_BYTES).max(64);
        let chunk_records = records.min(MOST_CHUNK_RECORDS);
        let chunks_in_memory = records / chunk_records - 1;
        Self {
            scratch: context.scratch.clone(),
            chunk_records,
            chunks_in_memory,
            open: Vec::new(),
            chunks: Vec::new(),
            spill: None,
        }
    }

    #[inline]
    pub fn push(&mut self, change: Change) -> Result<()> {
        if self.open.len() == self.open.capacity().min(self.chunk_records) {
            self.make_room()?;
        }
        self.open.push(change);
        Ok(())
    }

    #[cold]
    fn make_room(&mut self) -> Result<()> {
        if self.open.len() == self.chunk_records {
            sort_by_key(&mut self.open);
            if self.chunks.len() < self.chunks_in_memory {
                self.chunks.push(Chunk::Memory(std::mem::take(&mut self.open)));
            } else {
                self.spill().map_err(|cause| scratch_error(&self.scratch, cause))?;
            }
        }
        // Small loads stay small; others take a whole chunk at once instead of copying as they grow.
        let wanted = if self.open.is_empty() && self.chunks.is_empty() { 8192 } else { self.chunk_records };
        self.open.reserve_exact(wanted.min(self.chunk_records) - self.open.len());
        Ok(())
    }

    fn spill(&mut self) -> std::io::Result<()> {
        let (file, written) = match &mut self.spill {
            Some(spill) => spill,
            None => {
                std::fs::create_dir_all(&self.scratch)?;
                self.spill.insert((Arc::new(tempfile::tempfile_in(&self.scratch)?), 0))
            }
        };
        let mut words = Vec::with_capacity(SPILL_BUFFER_RECORDS);
        for changes in self.open.chunks(SPILL_BUFFER_RECORDS) {
            words.clear();
            words.extend(changes.iter().map(|change| change.to_words().map(u128::to_le_bytes)));
            file.as_ref().write_all(words.as_flattened().as_flattened())?;
        }
        self.chunks.push(Chunk::Spilled { file: Arc::clone(file), first: *written, records: self.open.len() });
        *written += self.open.len();
        self.open.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Sorted {
        sort_by_key(&mut self.open);
        self.chunks.push(Chunk::Memory(self.open));
        Sorted { chunks: self.chunks, scratch: self.scratch }
    }
}

/// Rows often come in key order but for a few strays, as from a database's heap. Then only those are sorted.
fn sort_by_key(changes: &mut [Change]) {
    let (mut kept, mut strays) = (0_usize, Vec::new());
    for at in 0..changes.len() {
        let change = changes[at];
        if kept == 0 || changes[kept - 1].key <= change.key {
            changes[kept] = change;
            kept += 1;
            continue;
        }
        // Either of the two may be the one that is out of place.
        kept -= 1;
        strays.extend([changes[kept], change]);
        if strays.len() > at / 8 + FEW_STRAYS {
            changes[kept..=at].copy_from_slice(&strays);
            return changes.sort_unstable_by_key(|change| change.key);
        }
    }
    strays.sort_unstable_by_key(|change| change.key);
    let mut free = changes.len();
    for stray in strays.into_iter().rev() {
        let later = changes[..kept].iter().rev().take_while(|change| change.key > stray.key).count();
        (kept, free) = (kept - later, free - later - 1);
        changes.copy_within(kept..kept + later, free + 1);
        changes[free] = stray;
    }
}

fn scratch_error(folder: &Path, cause: std::io::Error) -> TableError {
    TableError::Scratch { folder: folder.display().to_string(), cause }
}

/// Sorted chunks, which can be merged any number of times. Collect several into one.
#[derive(Default)]
pub struct Sorted {
    chunks: Vec<Chunk>,
    scratch: PathBuf,
}

impl FromIterator<Sorted> for Sorted {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), |mut all, part| {
            all.chunks.extend(part.chunks);
            Self { chunks: all.chunks, scratch: part.scratch }
        })
    }
}

impl Sorted {
    pub fn is_empty(&self) -> bool {
        self.chunks.iter().all(|chunk| matches!(chunk, Chunk::Memory(changes) if changes.is_empty()))
    }

    /// Visits all records in the order of their keys. Equal keys come in no particular order.
    pub fn for_each<E: From<TableError>>(
        &self,
        mut visit: impl FnMut(&Change) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let failed = |cause| scratch_error(&self.scratch, cause);
        let mut readers: Vec<Reader<'_>> =
            self.chunks.iter().map(|chunk| Reader { chunk, next: 0, buffer: Vec::new(), buffer_start: 0 }).collect();
        let mut heads = BinaryHeap::new();
        for (index, reader) in readers.iter_mut().enumerate() {
            heads.extend(reader.upcoming().map_err(failed)?.first().map(|change| Reverse((change.key, index))));
        }
        // Input in key order gives chunks that barely overlap, so whole stretches pass at once.
        while let Some(Reverse((_, index))) = heads.pop() {
            let limit = heads.peek().map_or(u128::MAX, |Reverse((key, _))| *key);
            let reader = &mut readers[index];
            let mut taken = 0;
            for change in reader.upcoming().map_err(failed)?.iter().take_while(|change| change.key <= limit) {
                visit(change)?;
                taken += 1;
            }
            reader.next += taken;
            heads.extend(reader.upcoming().map_err(failed)?.first().map(|change| Reverse((change.key, index))));
        }
        Ok(())
    }
}

struct Reader<'a> {
    chunk: &'a Chunk,
    next: usize,
    /// For a spilled chunk, some records from `buffer_start` on.
    buffer: Vec<Change>,
    buffer_start: usize,
}

impl Reader<'_> {
    /// Some of the records from `next` on; none only at the end.
    fn upcoming(&mut self) -> std::io::Result<&[Change]> {
        let (file, first, records) = match self.chunk {
            Chunk::Memory(changes) => return Ok(&changes[self.next..]),
            Chunk::Spilled { file, first, records } => (file, *first, *records),
        };
        if self.next == self.buffer_start + self.buffer.len() {
            let mut words = vec![[[0; 16]; 3]; SPILL_BUFFER_RECORDS.min(records - self.next)];
            file.read_exact_at(
                words.as_flattened_mut().as_flattened_mut(),
                ((first + self.next) * RECORD_BYTES) as u64,
            )?;
            self.buffer.clear();
            self.buffer.extend(words.iter().map(|words| Change::from_words(words.map(u128::from_le_bytes))));
            self.buffer_start = self.next;
        }
        Ok(&self.buffer[self.next - self.buffer_start..])
    }
}
