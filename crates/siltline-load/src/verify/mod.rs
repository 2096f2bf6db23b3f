//! Compares a table with its source, and mends the differences.
//!
//! Both sides are hashed row by row and meet in one external sort. The stored side is read from the
//! data files, not from the key index, so that the proof does not rest on derived data.

mod compare;
mod sides;
mod spool;

use std::sync::Mutex;

use arrow::array::RecordBatch;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use siltline_change::cast::value_text;
use siltline_change::parallel::{self, lock};
use siltline_change::{Mode, Order, Request, Source};
use siltline_project::{Object, Project};
use siltline_table::{Locked, Maintenance, Snapshot, Table};

use self::compare::{Comparison, Place};
use self::sides::{SourceSide, StoredSide};
use self::spool::Spool;
use crate::columns::Columns;
use crate::drain::{Drain, until_settled};
use crate::load::rules_in_force;
use crate::stored::Stored;
use crate::{LoadError, LoadOptions, Result, horizon, identity};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Differences {
    /// Only in the source.
    pub missing: u64,
    /// Only in the table.
    pub extra: u64,
    pub different: u64,
    /// Only in the source, because purge rules keep them out.
    pub kept_out: u64,
    /// Only in the table, on purpose.
    pub retained: u64,
    /// Changed at the source since the cursor, so the next load brings them.
    pub pending: u64,
    /// Whether the first three have been mended.
    pub repaired: bool,
    pub samples: Samples,
}

/// The first few keys of each kind, as `column=value`. A table without a key shows whole rows.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Samples {
    pub missing: Vec<String>,
    pub extra: Vec<String>,
    pub different: Vec<String>,
}

impl Differences {
    pub fn faults(&self) -> u64 {
        self.missing + self.extra + self.different
    }
}

impl std::fmt::Display for Differences {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { missing, extra, different, .. } = self;
        match self.faults() {
            0 => write!(formatter, "equal to the source")?,
            _ => write!(formatter, "{missing} missing, {extra} extra, {different} different")?,
        }
        if self.repaired {
            write!(formatter, ": repaired")?;
        }
        for (count, kind) in [(self.kept_out, "kept out"), (self.retained, "retained"), (self.pending, "pending")] {
            if count > 0 {
                write!(formatter, "; {count} {kind}")?;
            }
        }
        let Samples { missing, extra, different } = &self.samples;
        for (kind, keys) in [("missing", missing), ("extra", extra), ("different", different)] {
            if !keys.is_empty() {
                write!(formatter, "\n    {kind}: {}", keys.join("; "))?;
            }
        }
        Ok(())
    }
}

#[derive(Debug, Clone)]
pub struct Verified {
    pub differences: Differences,
    /// The table that was compared, or after a repair the mended one.
    pub snapshot: Snapshot,
    /// Rows read from the source.
    pub extracted: u64,
    pub warnings: Vec<String>,
}

/// With `repair`, the table's lock is held from before the source is read, and the cursor stays.
pub fn verify(
    table: &Table,
    project: &Project,
    object: &Object,
    source: &mut dyn Source,
    repair: bool,
    options: &LoadOptions<'_>,
) -> Result<Verified> {
    let mut locked = repair.then(|| table.lock()).transpose()?;
    let snapshot = match &locked {
        Some(locked) => locked.snapshot().cloned(),
        None => table.snapshot()?,
    };
    let snapshot = snapshot.ok_or(LoadError::NeverLoaded)?;
    identity::check_key(object, &snapshot)?;
    parallel::map(snapshot.files(), table.context().threads, |file| table.check_file(file))?;

    let columns = Mutex::new(Columns::new(object, Some(&snapshot)));
    let cursor = snapshot.state().cursor.as_ref();
    let (spool, incoming, tally, mut completion) = until_settled(|| {
        let (known, stored) = (lock(&columns).announce(), Stored { table, transaction: None });
        let request = Request {
            mode: Mode::Verify,
            cursor,
            since: None,
            force: false,
            known: &known,
            table: &stored,
            context: table.context(),
        };
        let extraction = source.extract(&request)?;
        lock(&columns).expect(&extraction.schema, extraction.new_columns)?;
        let spool = Spool::new(table.context())?;
        let drain = Drain {
            table,
            object,
            options,
            columns: &columns,
            rules: rules_in_force(object, Some(&snapshot)),
            rejects: None,
        };
        let (incoming, tally) =
            drain.run(extraction.streams, |identity| SourceSide::new(table.context(), identity, &spool, repair))?;
        Ok((spool, incoming, tally, (extraction.finish)()?))
    })?;

    completion.vanished_files.sort_unstable();
    let mut columns = lock(&columns);
    let (schema, _) = columns.finish(None)?;
    let side = StoredSide {
        table,
        object,
        snapshot: &snapshot,
        schema: columns.compared(),
        vanished_files: &completion.vanished_files,
    };
    let (stored, highest_rank) = side.scan()?;
    let sorted = incoming.into_iter().chain([stored]).collect();
    let comparison = Comparison::of(&sorted, object.has_key(), side.pending_above(highest_rank))?;
    drop(sorted);

    let key = &snapshot.state().identity.key;
    let from_source = |place: &Place| Ok(describe(&spool.read(place.file, &RoaringBitmap::from([place.row]))?, key));
    let from_table = |place: &Place| {
        let row = table.read_rows(
            &snapshot.files()[place.file as usize],
            snapshot.schema(),
            &RoaringBitmap::from([place.row]),
        )?;
        Ok(row.map(|batch| Ok(describe(&batch?, key))).collect::<Result<Vec<_>>>()?.concat())
    };
    let samples = Samples {
        missing: comparison.missing.iter().map(from_source).collect::<Result<_>>()?,
        extra: comparison.extra.iter().map(from_table).collect::<Result<_>>()?,
        different: comparison.different.iter().map(from_source).collect::<Result<_>>()?,
    };
    let mut differences = Differences { samples, ..comparison.counts.clone() };
    let mut warnings = completion.warnings;
    let rejected = tally.rejected.into_inner();
    warnings
        .extend((rejected > 0).then(|| format!("{rejected} bad rows of the source were left out of the comparison")));

    let mut snapshot = snapshot;
    if let Some(locked) = locked.as_mut().filter(|_| differences.faults() > 0) {
        if differences.extra * 2 > snapshot.row_count() && !options.force {
            return Err(LoadError::MassDeletion { extra: differences.extra, total: snapshot.row_count() });
        }
        snapshot = mend(locked, object, &snapshot, schema, &comparison, &spool)?;
        differences.repaired = true;
        let upkeep = locked.maintain(Maintenance { horizon: horizon(project, table.context()) });
        warnings.extend(columns.warnings.drain(..).chain(upkeep.err().map(crate::load::upkeep_warning)));
    }
    Ok(Verified { differences, snapshot, extracted: tally.extracted.into_inner(), warnings })
}

fn describe(row: &RecordBatch, key: &[String]) -> String {
    let columns = row.schema_ref().fields().iter().zip(row.columns());
    let shown = columns.filter(|(field, _)| key.is_empty() || key.contains(field.name()));
    let pairs =
        shown.map(|(field, column)| format!("{}={}", field.name(), value_text(column, 0).unwrap_or("NULL".into())));
    pairs.collect::<Vec<_>>().join(", ")
}

fn mend(
    locked: &mut Locked,
    object: &Object,
    stored: &Snapshot,
    schema: arrow::datatypes::SchemaRef,
    comparison: &Comparison,
    spool: &Spool,
) -> Result<Snapshot> {
    let mut transaction = locked.begin();
    transaction.deletion_vectors = !object.always_compact;
    for (file, rows) in &comparison.to_delete {
        transaction.delete_rows(&stored.files()[*file as usize].path, rows)?;
    }
    if transaction.retypes(&schema) {
        transaction.open_version()
    } else {
        transaction.open_increment()
    }
    transaction.set_schema(schema)?;
    let mut writer = transaction.row_writer(stored.state().identity.clone());
    for (batch, rows) in &comparison.to_insert {
        writer.upsert(&spool.read(*batch, rows)?, &Order::From(0))?;
    }
    transaction.resolve(vec![writer.finish()?], None)?;
    Ok(transaction.commit("MERGE")?)
}
