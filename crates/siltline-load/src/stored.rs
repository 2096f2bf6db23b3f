//! The stored table, as sources may look at it and withdraw rows from it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use bytes::Bytes;
use roaring::RoaringBitmap;
use siltline_change::parallel::lock;
use siltline_change::{Cause, SourceError, StoredTable, Withdrawal, cast, types};
use siltline_table::{Snapshot, Table, TableError, Transaction};

use crate::Result;

pub(crate) struct Stored<'a, 'b> {
    pub table: &'a Table,
    /// `None` without the table's lock, which the key index needs.
    pub transaction: Option<Mutex<&'a mut Transaction<'b>>>,
}

impl StoredTable for Stored<'_, '_> {
    fn attachment(&self, name: &str) -> std::result::Result<Bytes, SourceError> {
        self.table.attachment(name).map_err(|error| SourceError::Table(error.into()))
    }

    fn rows_by_key(&self, keys: &RecordBatch) -> std::result::Result<(RecordBatch, Vec<Option<usize>>), SourceError> {
        match &self.transaction {
            Some(transaction) => rows_by_key(&mut lock(transaction), keys).map_err(SourceError::Table),
            None => siltline_change::NoTable.rows_by_key(keys),
        }
    }
}

fn rows_by_key(
    transaction: &mut Transaction<'_>,
    keys: &RecordBatch,
) -> std::result::Result<(RecordBatch, Vec<Option<usize>>), Cause> {
    let (mut columns, mut misfits) = (Vec::<(String, ArrayRef)>::new(), Vec::new());
    for name in &transaction.state.identity.key {
        let given = types::find_column(keys.schema_ref(), name).ok_or_else(|| TableError::NoKeyColumn(name.clone()))?;
        let converted = cast::cast(keys.column(given), transaction.schema().field_with_name(name)?.data_type())?;
        columns.push((name.clone(), converted.array));
        misfits.extend(converted.misfits);
    }
    let (rows, mut positions) = transaction.rows_by_key(&RecordBatch::try_from_iter(columns)?)?;
    // A key that the stored type cannot hold is not stored.
    misfits.into_iter().for_each(|row| positions[row] = None);
    Ok((rows, positions))
}

/// Deletes the stored rows that the withdrawal names, and gives their count.
pub(crate) fn withdraw(transaction: &mut Transaction<'_>, stored: &Snapshot, withdrawal: &Withdrawal) -> Result<u64> {
    let Some(column) = types::find_column(stored.schema(), &withdrawal.column) else { return Ok(0) };
    let schema = Arc::new(stored.schema().project(&[column])?);
    let values: HashSet<&str> = withdrawal.values.iter().map(String::as_str).collect();
    let mut deleted = 0;
    for file in stored.files() {
        let bounds = file.statistics(&schema).columns.remove(0);
        let [min, max] = [bounds.min, bounds.max].map(|bound| cast::value_text(&bound?, 0));
        if min
            .zip(max)
            .is_some_and(|(min, max)| !values.iter().any(|value| (min.as_str()..=max.as_str()).contains(value)))
        {
            continue;
        }
        let (mut rows, mut next_row) = (RoaringBitmap::new(), 0);
        for batch in transaction.table().read(file, &schema)? {
            let texts = cast::cast(batch?.column(0), &arrow::datatypes::DataType::Utf8)?.array;
            let matching = (next_row..)
                .zip(texts.as_string::<i32>())
                .filter(|(_, text)| text.is_some_and(|text| values.contains(text)));
            rows.extend(matching.map(|(row, _)| row));
            next_row += texts.len() as u32;
        }
        deleted += transaction.delete_rows(&file.path, &rows)?;
    }
    Ok(deleted)
}
