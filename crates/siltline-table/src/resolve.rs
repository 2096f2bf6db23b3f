//! Writes incoming rows, then settles for each key which row lives.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Decimal128Type};
use roaring::RoaringBitmap;
use siltline_change::{Order, cast, hash, parallel, types};

use crate::data::writer::{FileWriter, NewFile};
use crate::index::{Entry, RunWriter, numbered_paths};
use crate::{Change, Identity, Result, Sorted, Sorter, TableError, Transaction};

/// Keys looked up together. Enough to read dense stretches of the index in one go.
const KEYS_AT_ONCE: usize = 32 * 1024;

pub(crate) fn keys(batch: &RecordBatch, key: &[String]) -> Result<Vec<u128>> {
    let column =
        |name: &String| batch.column_by_name(name).cloned().ok_or_else(|| TableError::NoKeyColumn(name.clone()));
    Ok(hash::keys(&key.iter().map(column).collect::<Result<Vec<_>>>()?))
}

impl Identity {
    /// What decides between rows of `batch`: their keys and the ranks of their cursor values.
    /// The changes are deletions until they are given a file.
    pub fn changes(&self, batch: &RecordBatch, order: &Order) -> Result<Vec<Change>> {
        let change =
            |(row, (key, rank))| Change { key, rank, order: order.of(row), file: Change::NO_FILE, ..Change::default() };
        Ok(keys(batch, &self.key)?.into_iter().zip(self.ranks(batch)?).enumerate().map(change).collect())
    }

    /// For each row a number that is in the order of its cursor value; the lowest where it has none.
    pub fn ranks(&self, batch: &RecordBatch) -> Result<Vec<i64>> {
        let mut ranks = vec![i64::MIN; batch.num_rows()];
        if let Some(column) = self.column.as_ref().and_then(|name| types::find_column(batch.schema_ref(), name)) {
            each_rank(batch.column(column), |row, rank| ranks[row] = rank)?;
        }
        Ok(ranks)
    }
}

fn each_rank(column: &ArrayRef, mut visit: impl FnMut(usize, i64)) -> Result<()> {
    match column.data_type() {
        // Shifted, so that every unsigned 64-bit number has a rank of its own.
        DataType::Decimal128(..) => {
            for (row, value) in column.as_primitive::<Decimal128Type>().iter().enumerate() {
                value.inspect(|value| visit(row, ((*value).clamp(0, u64::MAX.into()) + i128::from(i64::MIN)) as i64));
            }
        }
        DataType::Utf8 => _ = hash::each_integer(&cast::cast(column, &types::timestamp_tz())?.array, visit),
        _ => _ = hash::each_integer(column, visit),
    }
    Ok(())
}

/// Takes one thread's share of a load. Batches are in stored types and have the table's spelling.
pub struct RowWriter {
    files: FileWriter,
    sorter: Sorter,
    identity: Identity,
    hold_last: bool,
}

/// What a [`RowWriter`] wrote, for [`Transaction::resolve`].
pub struct Written {
    files: Vec<NewFile>,
    sorted: Sorted,
}

impl RowWriter {
    pub fn upsert(&mut self, batch: &RecordBatch, order: &Order) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let (file, first_row) = self.files.write(batch)?;
        if self.identity.key.is_empty() {
            return Ok(());
        }
        let changes = self.identity.changes(batch, order)?.into_iter().zip(hash::rows(batch));
        (first_row..)
            .zip(changes)
            .try_for_each(|(row, (change, row_hash))| self.sorter.push(Change { row_hash, file, row, ..change }))
    }

    /// Without a key there is no row to find, and nothing happens.
    pub fn delete(&mut self, batch: &RecordBatch, order: &Order) -> Result<()> {
        self.identity.changes(batch, order)?.into_iter().try_for_each(|change| self.sorter.push(change))
    }

    pub fn finish(self) -> Result<Written> {
        let files = self.files.finish(self.hold_last)?;
        Ok(Written { files, sorted: self.sorter.finish() })
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Resolved {
    pub inserted: u64,
    pub updated: u64,
    pub unchanged: u64,
    /// Rows that lost to a later change of the same load.
    pub duplicates: u64,
    pub deleted: u64,
}

/// A live row that the index holds for a key.
struct Hit {
    /// Of the key among those looked up.
    key: usize,
    /// Of the file among the transaction's.
    file: usize,
    entry: Entry,
}

/// The outcome of a pass over the sorted changes. Nothing is applied until the pass has ended, so
/// that it can be made again with a rebuilt index.
struct Verdicts {
    counts: Resolved,
    /// By position among the stored files.
    dead_stored: Vec<RoaringBitmap>,
    /// By the new file's number.
    dead_new: HashMap<u32, RoaringBitmap>,
    run: RunWriter,
}

impl Verdicts {
    fn discard(&mut self, change: &Change) -> u64 {
        (change.file != Change::NO_FILE)
            .then(|| self.dead_new.entry(change.file).or_default().insert(change.row))
            .map_or(0, |_| 1)
    }

    /// `hits` has more than one row only if another engine wrote the key twice.
    fn judge(&mut self, winner: &Change, hits: &[Hit]) -> Result<()> {
        if winner.file == Change::NO_FILE {
            self.counts.deleted += hits.len() as u64;
        } else if matches!(hits, [only] if only.entry.value == winner.row_hash) {
            self.counts.unchanged += self.discard(winner);
            return Ok(());
        } else {
            *if hits.is_empty() { &mut self.counts.inserted } else { &mut self.counts.updated } += 1;
            self.run.push(Entry::leaf(winner.key, winner.file, winner.row, winner.row_hash))?;
        }
        for hit in hits {
            self.dead_stored[hit.file].insert(hit.entry.row());
        }
        Ok(())
    }
}

impl Transaction<'_> {
    /// `identity` is the one that will be committed.
    pub fn row_writer(&self, identity: Identity) -> RowWriter {
        let hold_last = !identity.key.is_empty() && !self.files.is_empty();
        RowWriter {
            files: FileWriter::new(&self.table, &self.outbox, &self.folder),
            sorter: Sorter::new(&self.table.context),
            identity,
            hold_last,
        }
    }

    /// Adds the written rows to the table: one per key, and none that the table already holds.
    /// With `truncate`, the stored rows go, and so do the changes whose order is below it.
    pub fn resolve(&mut self, written: Vec<Written>, truncate: Option<u64>) -> Result<Resolved> {
        let truncated = if truncate.is_some() { self.clear() } else { 0 };
        let (files, sorted): (Vec<_>, Vec<_>) = written.into_iter().map(|part| (part.files, part.sorted)).unzip();
        let (files, sorted): (Vec<NewFile>, Sorted) =
            (files.into_iter().flatten().collect(), sorted.into_iter().collect());
        let mut counts = Resolved { inserted: files.iter().map(|new| new.file.rows).sum(), ..Resolved::default() };
        let mut dead_new = HashMap::new();
        if !sorted.is_empty() {
            let verdicts = self.with_index(|transaction| transaction.judge_all(&sorted, truncate.unwrap_or(0)))?;
            for (staged, rows) in self.files.iter_mut().zip(&verdicts.dead_stored) {
                staged.kill(&self.table, rows)?;
            }
            let paths = numbered_paths(files.iter().map(|new| (new.number, new.file.path.clone())).collect());
            self.runs.extend(verdicts.run.finish(paths)?);
            (counts, dead_new) = (verdicts.counts, verdicts.dead_new);
        }
        for new in files {
            let dead = dead_new.remove(&new.number).unwrap_or_default();
            let mut staged = crate::transaction::StagedFile::from(new);
            staged.kill(&self.table, &dead)?;
            self.files.push(staged);
        }
        self.files.retain(|staged| staged.live_count() > 0);
        self.rows_changed |= counts.inserted + counts.updated + counts.deleted > 0;
        Ok(Resolved { deleted: counts.deleted + truncated, ..counts })
    }

    /// Duplicates are settled before a row is compared with the stored one: with (5, A) stored and
    /// (5, B), (5, A) arriving, dropping the unchanged row first would let B win.
    fn judge_all(&self, sorted: &Sorted, lowest_order: u64) -> Result<Verdicts> {
        let dead_stored = vec![RoaringBitmap::new(); self.files.len()];
        let mut verdicts =
            Verdicts { counts: Resolved::default(), dead_stored, dead_new: HashMap::new(), run: self.new_run()? };
        let positions = self.positions_by_run();
        let judge = |winners: &mut Vec<Change>, verdicts: &mut Verdicts| {
            self.table.check_cancelled()?;
            let hits = self.find(&winners.iter().map(|winner| winner.key).collect::<Vec<_>>(), &positions)?;
            let mut rest = hits.as_slice();
            for (position, winner) in winners.drain(..).enumerate() {
                let (own, later) = rest.split_at(rest.iter().take_while(|hit| hit.key == position).count());
                verdicts.judge(&winner, own)?;
                rest = later;
            }
            Ok::<_, TableError>(())
        };
        let mut winners: Vec<Change> = Vec::new();
        sorted.for_each(|change| {
            match winners.last_mut() {
                _ if change.order < lowest_order => verdicts.counts.duplicates += verdicts.discard(change),
                Some(best) if best.key == change.key => {
                    let wins = (change.rank, change.order) > (best.rank, best.order);
                    let loser = if wins { std::mem::replace(best, *change) } else { *change };
                    verdicts.counts.duplicates += verdicts.discard(&loser);
                }
                _ => {
                    if winners.len() == KEYS_AT_ONCE {
                        judge(&mut winners, &mut verdicts)?;
                    }
                    winners.push(*change);
                }
            }
            Ok::<_, TableError>(())
        })?;
        judge(&mut winners, &mut verdicts)?;
        Ok(verdicts)
    }

    /// The live rows for ascending `keys`, in their order.
    fn find(&self, keys: &[u128], positions: &[Vec<Option<usize>>]) -> Result<Vec<Hit>> {
        if self.runs.is_empty() {
            return Ok(Vec::new());
        }
        let threads = self.table.context.threads;
        let share = keys.len().div_ceil(threads).max(256);
        let shares = parallel::map(keys.chunks(share).enumerate(), threads, |(index, keys)| {
            let mut hits = Vec::new();
            for (run, positions) in self.runs.iter().zip(positions) {
                for (key, entry) in run.lookup(keys)? {
                    hits.extend(self.live_position(positions, &entry)?.map(|file| Hit {
                        key: index * share + key,
                        file,
                        entry,
                    }));
                }
            }
            hits.sort_by_key(|hit| hit.key);
            Ok::<_, TableError>(hits)
        })?;
        Ok(shares.into_iter().flatten().collect())
    }

    /// The stored rows for the keys in `batch`, whose key columns have the table's names and types,
    /// and for each row of `batch` its position among them.
    pub fn rows_by_key(&mut self, batch: &RecordBatch) -> Result<(RecordBatch, Vec<Option<usize>>)> {
        let wanted = keys(batch, &self.state.identity.key)?;
        let mut distinct = wanted.clone();
        distinct.sort_unstable();
        distinct.dedup();
        let mut hits = self.with_index(|transaction| transaction.find(&distinct, &transaction.positions_by_run()))?;
        hits.sort_by_key(|hit| (hit.file, hit.entry.row()));
        let mut rows_by_file = BTreeMap::<usize, RoaringBitmap>::new();
        for hit in &hits {
            rows_by_file.entry(hit.file).or_default().insert(hit.entry.row());
        }
        let (table, schema, files) = (&self.table, Arc::clone(&self.schema), &self.files);
        let batches = parallel::map(rows_by_file, table.context.threads, |(file, rows)| {
            table.read_rows(&files[file].file, &schema, &rows)?.collect::<Result<Vec<_>>>()
        })?;
        let found: HashMap<u128, usize> =
            hits.iter().enumerate().map(|(position, hit)| (hit.entry.key, position)).collect();
        Ok((
            concat_batches(&schema, batches.iter().flatten())?,
            wanted.iter().map(|key| found.get(key).copied()).collect(),
        ))
    }
}
