//! Parquet files, split by row group.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use siltline_change::SourceError;

use super::input::{Input, Opened};
use super::text::BATCH_ROWS;
use crate::stores::{RangedFile, read_error};

const FORMAT: &str = "Parquet";
/// Up to this size, one read of the whole file is quicker than one for each page.
const WHOLE_FILE_BYTES: u64 = 4 << 20;
const BATCH_BYTES: i64 = 8 << 20;
/// Fewer rows are not worth a thread and a data file of their own.
const LEAST_PIECE_ROWS: u64 = 25_000;

pub fn open(input: &Input, mut file: RangedFile, pieces: usize) -> Result<Opened, SourceError> {
    if file.size() <= WHOLE_FILE_BYTES {
        let bytes = file.read_range(0..file.size()).map_err(|error| read_error(&input.name, error))?;
        file = RangedFile::from_bytes(bytes.into());
    }
    let metadata = input.decode(FORMAT, || read_metadata(&file))?;
    let groups = metadata.metadata().row_groups();
    let batch_rows = groups.iter().map(rows_per_batch).min().unwrap_or(BATCH_ROWS);
    let mut streams = Vec::new();
    for (rows_before, piece) in split(groups, pieces) {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone());
        let batches = input.decode(FORMAT, || builder.with_row_groups(piece).with_batch_size(batch_rows).build())?;
        streams.push(input.typed_stream(FORMAT, batches, rows_before));
    }
    Ok(Opened::new(Arc::clone(metadata.schema()), streams))
}

fn read_metadata(file: &RangedFile) -> Result<ArrowReaderMetadata, ParquetError> {
    let metadata = ArrowReaderMetadata::load(file, ArrowReaderOptions::new())?;
    let mut leaves = metadata.parquet_schema().columns().iter().map(|column| column.physical_type());
    let fields: Vec<_> = metadata.schema().fields().iter().map(|field| preferred(field, &mut leaves)).collect();
    if fields[..] == metadata.schema().fields()[..] {
        return Ok(metadata);
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    ArrowReaderMetadata::try_new(Arc::clone(metadata.metadata()), options)
}

/// Asks for text as tables store it, and for INT96 times in microseconds: in nanoseconds, those
/// outside the years 1677 to 2262 would wrap around.
fn preferred(field: &FieldRef, leaves: &mut dyn Iterator<Item = Type>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(parts) => DataType::Struct(parts.iter().map(|part| preferred(part, leaves)).collect()),
        DataType::List(item) => DataType::List(preferred(item, leaves)),
        DataType::LargeList(item) => DataType::LargeList(preferred(item, leaves)),
        DataType::ListView(item) => DataType::ListView(preferred(item, leaves)),
        DataType::LargeListView(item) => DataType::LargeListView(preferred(item, leaves)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(preferred(item, leaves), *size),
        DataType::Map(entry, sorted) => DataType::Map(preferred(entry, leaves), *sorted),
        leaf => match (leaf, leaves.next()) {
            (DataType::Timestamp(_, zone), Some(Type::INT96)) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            (DataType::LargeUtf8 | DataType::Utf8View, _) => DataType::Utf8,
            _ => return Arc::clone(field),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

fn rows_per_batch(group: &RowGroupMetaData) -> usize {
    let bytes = |column: &parquet::file::metadata::ColumnChunkMetaData| {
        column.unencoded_byte_array_data_bytes().unwrap_or(0).max(column.uncompressed_size())
    };
    let row_bytes = group.columns().iter().map(bytes).fold(0, i64::saturating_add) / group.num_rows().max(1);
    (BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS as i64) as usize
}

/// Runs of row groups with about as many rows each, and the number of rows before each run.
fn split(groups: &[RowGroupMetaData], pieces: usize) -> Vec<(u64, Vec<usize>)> {
    let rows = |group: &RowGroupMetaData| group.num_rows().clamp(0, 1 << 40) as u64;
    let total: u64 = groups.iter().map(rows).sum();
    let share = total.div_ceil(pieces as u64).max(LEAST_PIECE_ROWS);
    let (mut runs, mut before): (Vec<(u64, Vec<usize>)>, u64) = (Vec::new(), 0);
    for (index, group) in groups.iter().enumerate() {
        let is_due = before + rows(group) / 2 >= runs.len() as u64 * share;
        match runs.last_mut() {
            Some((_, run)) if !is_due => run.push(index),
            _ => runs.push((before, vec![index])),
        }
        before += rows(group);
    }
    runs
}
