//! Changes to a table that are staged, and that no reader sees before they are committed.

use std::sync::{Arc, OnceLock};

use arrow::datatypes::{Schema, SchemaRef};
use bytes::Bytes;
use roaring::RoaringBitmap;

use crate::data::writer::{NewFile, Outbox};
use crate::index::Run;
use crate::table::ATTACHMENTS_FOLDER;
use crate::{DataFile, Locked, Result, Snapshot, State, Table, TableError};

pub(crate) const REWRITTEN_FOLDER: &str = "_rewritten";

/// Dropping it without a commit deletes what it wrote. What a killed process leaves is never named
/// by the log, and vacuum takes it.
pub struct Transaction<'a> {
    pub(crate) locked: &'a mut Locked,
    pub(crate) table: Table,
    pub(crate) schema: SchemaRef,
    /// Starts as the last commit's.
    pub state: State,
    /// Without deletion vectors, the commit first rewrites every file that has dead rows.
    pub deletion_vectors: bool,
    pub(crate) files: Vec<StagedFile>,
    pub(crate) runs: Vec<Run>,
    pub(crate) outbox: Arc<Outbox>,
    /// Where new files go.
    pub(crate) folder: String,
    pub(crate) rows_changed: bool,
}

pub(crate) struct StagedFile {
    pub file: DataFile,
    /// Read when first needed.
    dead: OnceLock<RoaringBitmap>,
    /// The content of a new file that has not been sent to storage.
    pub held: Option<Bytes>,
}

impl StagedFile {
    pub(crate) fn stored(file: DataFile) -> Self {
        Self { file, dead: OnceLock::new(), held: None }
    }

    pub(crate) fn dead_rows(&self, table: &Table) -> Result<&RoaringBitmap> {
        if let Some(rows) = self.dead.get() {
            return Ok(rows);
        }
        let rows = table.dead_rows(&self.file)?;
        Ok(self.dead.get_or_init(|| rows))
    }

    pub(crate) fn dead_count(&self) -> u64 {
        self.dead.get().map_or(self.file.dead_count(), RoaringBitmap::len)
    }

    pub(crate) fn live_count(&self) -> u64 {
        self.file.rows.saturating_sub(self.dead_count())
    }

    /// Gives how many of the rows were live.
    pub(crate) fn kill(&mut self, table: &Table, rows: &RoaringBitmap) -> Result<u64> {
        let before = self.dead_count();
        if !rows.is_empty() {
            self.dead = OnceLock::from(self.dead_rows(table)? | rows);
        }
        Ok(self.dead_count() - before)
    }
}

impl From<NewFile> for StagedFile {
    fn from(new: NewFile) -> Self {
        Self { held: new.held, ..Self::stored(new.file) }
    }
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(locked: &'a mut Locked) -> Self {
        let (table, base) = (locked.table.clone(), locked.snapshot.as_ref());
        Self {
            schema: base.map_or_else(|| Arc::new(Schema::empty()), |base| Arc::clone(base.schema())),
            state: base.map(|base| base.state().clone()).unwrap_or_default(),
            deletion_vectors: base.is_none_or(Snapshot::allows_deletion_vectors),
            files: base.iter().flat_map(|base| base.files()).cloned().map(StagedFile::stored).collect(),
            runs: base.map(|base| sound_runs(&table, base)).unwrap_or_default(),
            outbox: Arc::default(),
            folder: REWRITTEN_FOLDER.to_owned(),
            rows_changed: false,
            locked,
            table,
        }
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Sends new files to the folder of a new version.
    pub fn open_version(&mut self) {
        self.state.highest_version += 1;
        (self.state.version, self.state.increment) = (self.state.highest_version, 0);
        self.folder = format!("v{}", self.state.version);
    }

    /// Sends new files to the next increment's folder, whose number is used up only if they stay.
    pub fn open_increment(&mut self) {
        self.folder = self.increment_folder();
    }

    pub(crate) fn increment_folder(&self) -> String {
        format!("v{}/inc-{:06}", self.state.version, self.state.increment + 1)
    }

    /// Removes every row, and gives how many there were.
    pub fn clear(&mut self) -> u64 {
        let rows = self.files.drain(..).map(|staged| staged.live_count()).sum();
        self.rows_changed |= rows > 0;
        self.runs.clear();
        rows
    }

    /// Whether the stored files would have to be rewritten for `schema`.
    pub fn retypes(&self, schema: &Schema) -> bool {
        let differs = |old: &arrow::datatypes::FieldRef| {
            schema.field_with_name(old.name()).is_ok_and(|new| new.data_type() != old.data_type())
        };
        self.schema.fields().iter().any(differs)
    }

    /// New columns cost nothing. If a type changes, every file is rewritten, and every value must fit.
    pub fn set_schema(&mut self, schema: SchemaRef) -> Result<()> {
        let retypes = self.retypes(&schema);
        self.rows_changed |= self.schema != schema;
        self.schema = schema;
        if retypes {
            // A value of another type may have another hash.
            self.runs.clear();
            self.rewrite(|_| true, None)?;
        }
        Ok(())
    }

    /// Marks rows of one file as dead, and gives how many of them were live.
    pub fn delete_rows(&mut self, path: &str, rows: &RoaringBitmap) -> Result<u64> {
        let staged = self.files.iter_mut().find(|staged| staged.file.path == path);
        let staged = staged.ok_or_else(|| TableError::Missing { url: self.table.storage.url_of(path) })?;
        let killed = staged.kill(&self.table, rows)?;
        self.rows_changed |= killed > 0;
        Ok(killed)
    }

    /// Stores a file that the new cursor names.
    pub fn attach(&mut self, name: &str, content: Bytes) -> Result<()> {
        self.outbox.send(&self.table, &format!("{ATTACHMENTS_FOLDER}/{name}"), content)
    }

    /// The number that the commit will have.
    pub fn next_commit(&self) -> u64 {
        self.locked.snapshot.as_ref().map_or(0, |base| base.commit() + 1)
    }

    /// Deletes what was written and is not `kept`. Failures leave orphans, which vacuum takes.
    pub(crate) fn discard(&self, paths: Vec<String>, kept: impl Fn(&String) -> bool) {
        for path in paths.iter().filter(|path| !kept(path)) {
            Run::evict(&self.table, path);
            let _ = self.table.storage.delete(path);
        }
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        let _ = self.outbox.flush();
        self.discard(self.outbox.take_created(), |_| false);
    }
}

fn sound_runs(table: &Table, base: &Snapshot) -> Vec<Run> {
    let fingerprint = Snapshot::fingerprint(&base.header.metadata.schema_string, base.files().iter());
    let current = base.state().index.iter().filter(|index| index.fingerprint == fingerprint);
    current.flat_map(|index| &index.runs).filter_map(|info| Run::open(table, info.clone()).ok()).collect()
}
