//! Judges the sorted records of both sides, key by key.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;
use siltline_table::{Change, Sorted};

use super::Differences;
use crate::{LoadError, Result};

const SAMPLES: usize = 5;
const SIDE_SHIFT: u32 = 30;

/// Where a record is from. It is kept in the top bits of the record's file number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Source,
    KeptOut,
    Stored,
    Retained,
}

impl Side {
    pub(super) fn tag(self, number: u32) -> u32 {
        (self as u32) << SIDE_SHIFT | number
    }

    fn of(record: &Change) -> Self {
        [Self::Source, Self::KeptOut, Self::Stored, Self::Retained][(record.file >> SIDE_SHIFT) as usize]
    }
}

/// A row of a stored file, or of a parked batch.
pub(super) struct Place {
    pub file: u32,
    pub row: u32,
}

impl Place {
    fn of(record: &Change) -> Self {
        Self { file: record.file & ((1 << SIDE_SHIFT) - 1), row: record.row }
    }

    fn add_to(self, rows: &mut BTreeMap<u32, RoaringBitmap>) {
        rows.entry(self.file).or_default().insert(self.row);
    }
}

#[derive(Default)]
pub(super) struct Comparison {
    pub counts: Differences,
    /// Samples: `extra` in stored files, the others in parked batches.
    pub missing: Vec<Place>,
    pub extra: Vec<Place>,
    pub different: Vec<Place>,
    /// What a repair does, by stored file and by parked batch.
    pub to_delete: BTreeMap<u32, RoaringBitmap>,
    pub to_insert: BTreeMap<u32, RoaringBitmap>,
    pending_above: Option<i64>,
}

fn note(count: &mut u64, samples: &mut Vec<Place>, record: &Change) {
    *count += 1;
    if samples.len() < SAMPLES {
        samples.push(Place::of(record));
    }
}

impl Comparison {
    pub(super) fn of(sorted: &Sorted, has_key: bool, pending_above: Option<i64>) -> Result<Self> {
        let mut comparison = Self { pending_above, ..Self::default() };
        let (mut key, mut source, mut stored) = (0, Vec::<Change>::new(), Vec::new());
        sorted.for_each(|record| {
            if record.key != key {
                comparison.judge_group(&mut source, &mut stored);
                key = record.key;
            }
            match (Side::of(record), source.first_mut()) {
                (Side::Stored | Side::Retained, _) => stored.push(*record),
                // The source's duplicates are settled as a load settles them.
                (_, Some(best)) if has_key => *best = std::cmp::max_by_key(*best, *record, |row| (row.rank, row.order)),
                _ => source.push(*record),
            }
            Ok::<_, LoadError>(())
        })?;
        comparison.judge_group(&mut source, &mut stored);
        Ok(comparison)
    }

    /// Pairs the records of one key, and leaves both lists empty. A side has several only without
    /// a key, where they are equal rows, or if another engine wrote a key twice.
    fn judge_group(&mut self, source: &mut Vec<Change>, stored: &mut Vec<Change>) {
        for incoming in source.drain(..) {
            match stored.iter().position(|row| row.row_hash == incoming.row_hash) {
                Some(equal) => _ = stored.swap_remove(equal),
                None => self.judge_unequal(&incoming, stored.pop()),
            }
        }
        for row in stored.drain(..) {
            if Side::of(&row) == Side::Retained {
                self.counts.retained += 1;
            } else {
                note(&mut self.counts.extra, &mut self.extra, &row);
                Place::of(&row).add_to(&mut self.to_delete);
            }
        }
    }

    fn judge_unequal(&mut self, incoming: &Change, stored: Option<Change>) {
        let is_kept_out = Side::of(incoming) == Side::KeptOut;
        match stored {
            None if is_kept_out => return self.counts.kept_out += 1,
            _ if self.pending_above.is_some_and(|cursor| incoming.rank > cursor) => return self.counts.pending += 1,
            None => note(&mut self.counts.missing, &mut self.missing, incoming),
            Some(outdated) => {
                note(&mut self.counts.different, &mut self.different, incoming);
                Place::of(&outdated).add_to(&mut self.to_delete);
            }
        }
        if !is_kept_out {
            Place::of(incoming).add_to(&mut self.to_insert);
        }
    }
}
