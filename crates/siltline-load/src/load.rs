//! One object's load: lock, extract, commit, upkeep.

use std::sync::Mutex;

use chrono::{DateTime, Utc};
use siltline_change::parallel::lock;
use siltline_change::{Checked, Context, Mode, NewColumns, NoTable, Request, Source, SourceError, StoredTable};
use siltline_project::{Object, Project};
use siltline_table::{Locked, Maintenance, RowWriter, Snapshot, Table, Written};

use crate::columns::Columns;
use crate::conform::Rows;
use crate::drain::{Drain, KeepOut, Sink, until_settled};
use crate::rejects::Rejects;
use crate::stored::{Stored, withdraw};
use crate::{LoadError, Result, identity};

#[derive(Default, Clone, Copy)]
pub struct LoadOptions<'a> {
    pub full: bool,
    pub since: Option<&'a str>,
    pub force: bool,
    pub keep_out: Option<&'a KeepOut<'a>>,
    /// Told the number of rows in each batch that is read, those of a dropped attempt too.
    pub progress: Option<&'a (dyn Fn(u64) + Sync)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoadKind {
    Full,
    Incremental,
    /// Under `skip_full_loads`.
    Skipped,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RowCounts {
    pub extracted: u64,
    pub inserted: u64,
    pub updated: u64,
    pub unchanged: u64,
    pub duplicates: u64,
    pub deleted: u64,
    pub rejected: u64,
    pub kept_out: u64,
    pub total: u64,
}

#[derive(Debug, Clone)]
pub struct Loaded {
    pub kind: LoadKind,
    /// The table afterwards.
    pub snapshot: Snapshot,
    pub rows: RowCounts,
    pub warnings: Vec<String>,
}

/// The time before which replaced files need not be kept.
pub fn horizon(project: &Project, context: &Context) -> DateTime<Utc> {
    project.settings.keep_history.before(context.clock.now())
}

/// Loads what the source has, in one commit; or in several, if the source reads in slices.
pub fn load(
    table: &Table,
    project: &Project,
    object: &Object,
    source: &mut dyn Source,
    options: &LoadOptions<'_>,
) -> Result<Loaded> {
    if options.since.is_some() && !object.has_key() {
        return Err(LoadError::SinceWithoutKey);
    }
    let mut locked = table.lock()?;
    let mut full = options.full || added_to(object, locked.snapshot()).is_none();
    match locked.snapshot() {
        Some(stored) if full && object.skip_full_loads && stored.row_count() > 0 => {
            let rows = RowCounts { total: stored.row_count(), ..RowCounts::default() };
            return Ok(Loaded { kind: LoadKind::Skipped, snapshot: stored.clone(), rows, warnings: Vec::new() });
        }
        Some(stored) if !full => identity::check(object, stored)?,
        _ => {}
    }
    let mut run = Run {
        object,
        options: *options,
        rows: RowCounts::default(),
        warnings: keyless_warning(object),
        replaced: false,
    };
    loop {
        let stored = locked.snapshot().filter(|_| !full).cloned();
        let columns = Mutex::new(Columns::new(object, stored.as_ref()));
        let (snapshot, more) = until_settled(|| run.attempt(&mut locked, source, &columns, stored.as_ref()))?;
        snapshot.state().cursor.as_ref().inspect(|cursor| source.committed(cursor));
        let upkeep = table
            .mark_loaded()
            .and_then(|()| locked.maintain(Maintenance { horizon: horizon(project, table.context()) }));
        run.warn(upkeep.err().map(upkeep_warning));
        if !more {
            let kind = if run.replaced { LoadKind::Full } else { LoadKind::Incremental };
            let rows = RowCounts { total: snapshot.row_count(), ..run.rows };
            return Ok(Loaded {
                kind,
                snapshot: locked.snapshot().cloned().unwrap_or(snapshot),
                rows,
                warnings: run.warnings,
            });
        }
        (full, run.options.since) = (false, None);
    }
}

/// Checks the source, and that its columns suit the definition. Takes no lock and writes nothing.
pub fn check(table: &Table, object: &Object, source: &mut dyn Source) -> Result<Checked> {
    let snapshot = table.snapshot()?;
    let stored = added_to(object, snapshot.as_ref());
    stored.map(|stored| identity::check(object, stored)).transpose()?;
    let mut columns = Columns::new(object, None);
    let known = columns.announce();
    let context = table.context();
    let request =
        Request { mode: Mode::Full, cursor: None, since: None, force: false, known: &known, table: &NoTable, context };
    let mut checked = source.check(&request)?;
    if !checked.schema.fields().is_empty() {
        columns.expect(&checked.schema, NewColumns::Add)?;
        checked.schema = columns.finish(None)?.0;
    }
    checked.warnings.extend(columns.warnings.into_iter().chain(keyless_warning(object)));
    Ok(checked)
}

/// The table that an incremental load would add to. One that only another engine wrote has no cursor.
fn added_to<'a>(object: &Object, snapshot: Option<&'a Snapshot>) -> Option<&'a Snapshot> {
    snapshot.filter(|stored| object.incremental.is_some() && stored.state().format > 0)
}

/// What to tell the user when [`Locked::maintain`] fails.
pub fn upkeep_warning(error: siltline_table::TableError) -> String {
    format!("the commit stands, but the upkeep after it failed and will be tried again: {error}")
}

fn keyless_warning(object: &Object) -> Vec<String> {
    let warning =
        "it has no `key`, so every extracted row is appended, and a row changed at the source will appear twice";
    (object.incremental.is_some() && !object.has_key()).then(|| warning.to_owned()).into_iter().collect()
}

/// The rules that keep rows out: those of the last purge, while the definition still asks for it.
pub(crate) fn rules_in_force<'a>(object: &Object, snapshot: Option<&'a Snapshot>) -> Option<&'a serde_json::Value> {
    object.purge.as_ref().filter(|purge| purge.keep_out).and(snapshot?.state().purge_rules.as_ref())
}

struct Run<'a> {
    object: &'a Object,
    options: LoadOptions<'a>,
    rows: RowCounts,
    warnings: Vec<String>,
    replaced: bool,
}

impl Run<'_> {
    fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }

    /// Extracts and commits. `stored` is the table to add to. Also tells whether the source has more.
    fn attempt(
        &mut self,
        locked: &mut Locked,
        source: &mut dyn Source,
        columns: &Mutex<Columns<'_>>,
        stored: Option<&Snapshot>,
    ) -> Result<(Snapshot, bool)> {
        let (object, table, before) = (self.object, locked.table().clone(), locked.snapshot().cloned());
        let mut transaction = locked.begin();
        let known = lock(columns).announce();
        let readable = Stored { table: &table, transaction: Some(Mutex::new(&mut transaction)) };
        let cursor = stored.and_then(|stored| stored.state().cursor.as_ref());
        let extraction = source.extract(&Request {
            mode: if stored.is_some() { Mode::Incremental } else { Mode::Full },
            cursor,
            since: stored.and(self.options.since),
            force: self.options.force,
            known: &known,
            table: if stored.is_some() { &readable as &dyn StoredTable } else { &NoTable },
            context: table.context(),
        })?;
        let stored = stored.filter(|_| !extraction.replaces_table);
        if stored.is_some() {
            transaction.open_increment();
        } else if object.skip_full_loads && before.as_ref().is_some_and(|before| before.row_count() > 0) {
            let refusal =
                "the source can only be read in full, which `skip_full_loads` forbids. Remove that setting to reload";
            return Err(SourceError::Definition(refusal.into()).into());
        } else {
            transaction.clear();
            transaction.open_version();
        }
        lock(columns).expect(&extraction.schema, extraction.new_columns)?;

        let rejects = Mutex::new(Rejects::new(&table));
        let rules = rules_in_force(object, before.as_ref());
        let drain = Drain { table: &table, object, options: &self.options, columns, rules, rejects: Some(&rejects) };
        let (written, tally) = drain.run(extraction.streams, |identity| transaction.row_writer(identity))?;
        let completion = (extraction.finish)()?;

        let (schema, key) = lock(columns).finish(before.as_ref())?;
        let withdrawn = stored
            .zip(completion.withdrawal.as_ref())
            .map(|(stored, rows)| withdraw(&mut transaction, stored, rows))
            .transpose()?;
        if stored.is_some() && transaction.retypes(&schema) {
            transaction.open_version();
        }
        transaction.state.identity = identity::of(object, key);
        transaction.set_schema(schema)?;
        let resolved = transaction.resolve(written, *lock(&tally.truncate))?;
        transaction.state.cursor = completion.cursor.or(cursor.cloned());
        transaction.state.purge_rules.take_if(|_| object.purge.is_none());
        transaction.deletion_vectors = !object.always_compact;
        for (name, content) in completion.attachments {
            transaction.attach(&name, content)?;
        }
        // Rejected rows are durable before the cursor passes them, and stay if the commit is in doubt.
        let mut rejects = rejects.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
        rejects.flush()?;
        let rejection = rejects.keep();
        let snapshot = transaction.commit(if stored.is_some() { "MERGE" } else { "WRITE" })?;

        let rows = &mut self.rows;
        rows.extracted += tally.extracted.into_inner();
        rows.rejected += tally.rejected.into_inner();
        rows.kept_out += tally.kept_out.into_inner();
        rows.inserted += resolved.inserted;
        rows.updated += resolved.updated;
        rows.unchanged += resolved.unchanged;
        rows.duplicates += resolved.duplicates;
        rows.deleted += resolved.deleted + withdrawn.unwrap_or(0);
        self.replaced |= stored.is_none();
        self.warn(completion.warnings.into_iter().chain(std::mem::take(&mut lock(columns).warnings)).chain(rejection));
        Ok((snapshot, completion.more))
    }
}

impl Sink for RowWriter {
    type Output = Written;

    fn upsert(&mut self, rows: Rows) -> Result<()> {
        Ok(RowWriter::upsert(self, &rows.batch, &rows.order)?)
    }

    /// The older row of the same key goes too.
    fn keep_out(&mut self, rows: Rows) -> Result<()> {
        Sink::delete(self, rows)
    }

    fn delete(&mut self, rows: Rows) -> Result<()> {
        Ok(RowWriter::delete(self, &rows.batch, &rows.order)?)
    }

    fn finish(self) -> Result<Written> {
        Ok(RowWriter::finish(self)?)
    }
}
