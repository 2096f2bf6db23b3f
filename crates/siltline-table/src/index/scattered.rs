//! Many small reads of a local file, which wait for the disk together rather than in turn.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// Reads the spans in their order.
pub(super) struct ScatteredReads<'a> {
    file: &'a File,
    /// Those that the system has not been told of yet. It is told at the first that is not in its cache.
    unannounced: &'a [Range<u64>],
    buffer: Vec<u8>,
}

impl<'a> ScatteredReads<'a> {
    pub(super) fn new(file: &'a File, spans: &'a [Range<u64>]) -> Self {
        let longest = spans.iter().map(|span| span.end - span.start).max().unwrap_or(0);
        Self { file, unannounced: spans, buffer: vec![0; longest as usize] }
    }

    /// `span` is the next of the spans.
    pub(super) fn read(&mut self, span: &Range<u64>) -> io::Result<&[u8]> {
        let bytes = &mut self.buffer[..(span.end - span.start) as usize];
        self.unannounced.split_off_first();
        if self.unannounced.is_empty() || !read_if_cached(self.file, bytes, span.start) {
            std::mem::take(&mut self.unannounced).iter().for_each(|later| announce(self.file, later));
            self.file.read_exact_at(bytes, span.start)?;
        }
        Ok(bytes)
    }
}

#[cfg(target_os = "linux")]
fn read_if_cached(file: &File, bytes: &mut [u8], at: u64) -> bool {
    use rustix::io::{ReadWriteFlags, preadv2};
    preadv2(file, &mut [io::IoSliceMut::new(bytes)], at, ReadWriteFlags::NOWAIT) == Ok(bytes.len())
}

/// Only a hint, so a refusal does not matter.
#[cfg(target_os = "linux")]
pub(super) fn announce(file: &File, span: &Range<u64>) {
    use rustix::fs::{Advice, fadvise};
    let _ = fadvise(file, span.start, std::num::NonZeroU64::new(span.end - span.start), Advice::WillNeed);
}

#[cfg(not(target_os = "linux"))]
fn read_if_cached(_: &File, _: &mut [u8], _: u64) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub(super) fn announce(_: &File, _: &Range<u64>) {}
