//! The earliest stamp among the rows that a view's inputs have gained since it last ran.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::{SortOptions, filter_record_batch, sort_limit};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use siltline_change::cursor::Mark;
use siltline_change::cursor::view::ViewCursor;
use siltline_change::cursor::watermark::{Highest, MarkKind, Rules};
use siltline_change::{Context, hash};
use siltline_project::{Incremental, Object};
use siltline_table::{Batches, DataFile, Snapshot, Table, TableError};

/// Words at which one condition of a script ends and the next begins.
const BOUNDARIES: [&str; 12] =
    ["and", "or", "where", "on", "having", "when", "select", "from", "group", "order", "filter", "save"];

pub(super) struct Input<'a> {
    pub object: &'a Object,
    pub table: Table,
    pub snapshot: Snapshot,
}

/// For each input, the columns that `?` may be compared with. Taking too many only costs time.
pub(super) struct Stamps<'a> {
    columns: Vec<(&'a Input<'a>, SchemaRef)>,
    /// False if the script names none of them beside `?`, and every time column stands in.
    are_named: bool,
}

pub(super) fn words(text: &str) -> Vec<String> {
    let spaced = text.to_lowercase().replace('?', " ? ");
    let words = spaced.split(|letter: char| !letter.is_alphanumeric() && !"_?".contains(letter));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

pub(super) fn mentions(text: &[String], name: &str) -> bool {
    let name = words(name);
    !name.is_empty() && text.windows(name.len()).any(|window| window == name)
}

impl<'a> Stamps<'a> {
    pub fn find(incremental: &Incremental, inputs: &'a [Input<'a>], is_integer: bool) -> Self {
        let script = words(incremental.script.as_ref().map_or("", |script| &script.text));
        let conditions = script.split(|word| BOUNDARIES.contains(&word.as_str()));
        let mut beside: Vec<String> =
            conditions.filter(|words| words.iter().any(|word| word == "?")).flatten().cloned().collect();
        beside.extend(incremental.column.iter().flat_map(|column| words(column)));
        let mut formulas: Vec<_> = inputs.iter().flat_map(|input| &input.object.formulas).collect();
        while let Some(at) = formulas.iter().position(|formula| mentions(&beside, &formula.name)) {
            beside.extend(words(&formulas.swap_remove(at).expression));
        }

        let fits = |field: &Field| {
            MarkKind::of(field.data_type()).is_some_and(|kind| (kind == MarkKind::Integer) == is_integer)
        };
        let choose = |is_stamp: &dyn Fn(&Field) -> bool| {
            let columns = inputs.iter().map(|input| {
                let fields = input.snapshot.schema().fields().iter().filter(|field| is_stamp(field));
                (input, Arc::new(Schema::new(fields.cloned().collect::<Vec<_>>())))
            });
            columns.filter(|(_, columns)| !columns.fields().is_empty()).collect::<Vec<_>>()
        };
        let named =
            choose(&|field| mentions(&beside, field.name()) && (fits(field) || *field.data_type() == DataType::Utf8));
        let are_named = !named.is_empty();
        Self { columns: if are_named { named } else { choose(&fits) }, are_named }
    }

    /// The kind that they all have. Text is compared as a zone-less time.
    pub fn kind(&self) -> Option<MarkKind> {
        let fields = self.columns.iter().flat_map(|(_, columns)| columns.fields());
        let mut kinds = fields.map(|field| MarkKind::of(field.data_type()).unwrap_or(MarkKind::Timestamp));
        kinds.next().filter(|first| self.are_named && kinds.all(|kind| kind == *first))
    }

    pub fn earliest_arrival(
        &self,
        cursor: &ViewCursor,
        rules: &Rules,
        context: &Context,
    ) -> Result<Option<Mark>, TableError> {
        let mut earliest = None;
        for (input, columns) in &self.columns {
            let seen = cursor.inputs.get(&input.object.name.to_string());
            let seen = seen.filter(|seen| seen.table_id == input.snapshot.table_id());
            if seen.is_some_and(|seen| seen.commit == input.snapshot.commit()) {
                continue;
            }
            // Where the old commit is gone, every row counts as new.
            let before = seen.and_then(|seen| input.table.snapshot_at(seen.commit).ok());
            input.each_arrival(before.as_ref(), columns, context, |batch| {
                for field in columns.fields() {
                    let lowest = batch.column_by_name(field.name()).map(|column| lowest(column, rules)).transpose()?;
                    earliest = earliest.into_iter().chain(lowest.flatten()).min();
                }
                Ok(())
            })?;
        }
        Ok(earliest)
    }
}

fn lowest(column: &ArrayRef, rules: &Rules) -> Result<Option<Mark>, TableError> {
    let convert = |mark: Mark| mark.to(rules.kind, rules.zone);
    if let Some(text) = column.as_string_opt::<i32>() {
        return Ok(text.iter().flatten().filter_map(Mark::parse).filter_map(convert).min());
    }
    let first = sort_limit(column, Some(SortOptions { descending: false, nulls_first: false }), Some(1))?;
    let mut only = Highest::new(None);
    only.watch(first.as_ref() as &dyn Array)?;
    Ok(only.value().and_then(convert))
}

fn find<'a>(files: &'a [DataFile], wanted: &DataFile) -> Option<&'a DataFile> {
    files.iter().find(|file| file.path == wanted.path)
}

impl Input<'_> {
    /// Shows `visit` at least `columns` of the rows that were not in the table at `before`.
    fn each_arrival(
        &self,
        before: Option<&Snapshot>,
        columns: &SchemaRef,
        context: &Context,
        mut visit: impl FnMut(&RecordBatch) -> Result<(), TableError>,
    ) -> Result<(), TableError> {
        let (table, old_files) = (&self.table, before.map_or(&[][..], Snapshot::files));
        let moved = self.moved_rows(old_files, context);
        for file in self.snapshot.files() {
            let batches: Batches = match find(old_files, file) {
                Some(old) if old.dead_rows_id() == file.dead_rows_id() || old.dead_count() == 0 => continue,
                // A rollback brings dead rows back.
                Some(old) => match table.dead_rows(old) {
                    Ok(once_dead) => table.read_rows(file, columns, &(once_dead - table.dead_rows(file)?))?,
                    Err(_) => table.read_live(file, columns)?,
                },
                None if moved.is_empty() => table.read_live(file, columns)?,
                None => table.read_live(file, self.snapshot.schema())?,
            };
            for batch in batches {
                let batch = batch?;
                if context.cancel.is_cancelled() {
                    return Err(TableError::Cancelled);
                }
                if moved.is_empty() || batch.schema_ref() != self.snapshot.schema() {
                    visit(&batch)?;
                } else {
                    let is_new: Vec<bool> =
                        hash::rows(&batch).iter().map(|row| moved.binary_search(row).is_err()).collect();
                    visit(&filter_record_batch(&batch, &BooleanArray::from(is_new))?)?;
                }
            }
        }
        Ok(())
    }

    /// The sorted hashes of the rows in files that have since been replaced. Compaction, purges and
    /// full loads write such rows again, and they are no arrivals. Leaving any out only costs time.
    fn moved_rows(&self, old_files: &[DataFile], context: &Context) -> Vec<u64> {
        let replaced = old_files.iter().filter(|old| find(self.snapshot.files(), old).is_none());
        // Without a key, a row that equals an old one may still be one more.
        let replaced: Vec<_> = replaced.filter(|_| self.object.has_key()).collect();
        let rows: u64 = replaced.iter().map(|file| file.live_count()).sum();
        if rows > (context.memory_bytes / 2 / size_of::<u64>()) as u64 {
            return Vec::new();
        }
        let readable = replaced.into_iter().filter_map(|file| self.table.read_live(file, self.snapshot.schema()).ok());
        let batches = readable.flat_map(|batches| batches.map_while(Result::ok));
        let mut hashes: Vec<u64> =
            batches.take_while(|_| !context.cancel.is_cancelled()).flat_map(|batch| hash::rows(&batch)).collect();
        hashes.sort_unstable();
        hashes
    }
}
