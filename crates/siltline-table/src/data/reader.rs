//! Reads a data file as batches in the table's present types.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{BooleanArray, BooleanBufferBuilder, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use bytes::{Buf, Bytes};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::errors::ParquetError;
use parquet::file::metadata::PageIndexPolicy;
use parquet::file::reader::{ChunkReader, Length};
use roaring::RoaringBitmap;
use siltline_change::cast::{cast, value_text};
use siltline_change::types::{stored_type, type_name, without_null};

use crate::{DataFile, Result, Storage, StoredObject, TableError};

const BATCH_ROWS: u64 = 8192;
/// Stored bytes per batch, which keeps batches of very wide rows small.
const BATCH_BYTES: u64 = 4 << 20;
/// Enough for the footer and page index of most files.
const TAIL_BYTES: u64 = 256 << 10;

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub(crate) fn read(
    storage: &Storage,
    file: &DataFile,
    schema: &SchemaRef,
    rows: Option<&RoaringBitmap>,
) -> Result<Batches> {
    let path = &file.path;
    match storage.local_path(path) {
        Some(local) => {
            let input = File::open(local).map_err(|cause| storage.error("read", path, cause))?;
            decode(input, |_, _| Ok(()), storage, file, schema, rows)
        }
        None => {
            decode(RemoteFile::open(storage, path, file.size_bytes)?, RemoteFile::fetch, storage, file, schema, rows)
        }
    }
}

/// Reads a Parquet file that is not part of a table, such as Spark's output, in stored types.
pub fn read_parquet(storage: &Storage, object: &StoredObject) -> Result<(SchemaRef, Batches)> {
    let footer = footer(storage, &object.path, object.size_bytes)?;
    let stored = |field: &FieldRef| Field::new(field.name(), without_null(&stored_type(field.data_type())), true);
    let schema = Arc::new(Schema::new(footer.schema().fields().iter().map(stored).collect::<Vec<_>>()));
    let file = DataFile::unlisted(object, footer.metadata().file_metadata().num_rows() as u64);
    Ok((Arc::clone(&schema), read(storage, &file, &schema, None)?))
}

pub(super) fn footer(storage: &Storage, path: &str, size: u64) -> Result<ArrowReaderMetadata> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    Ok(ArrowReaderMetadata::load(&RemoteFile::open(storage, path, size)?, options)?)
}

fn decode<R: ChunkReader + 'static>(
    mut input: R,
    prefetch: impl Fn(&mut R, Vec<Range<u64>>) -> Result<()>,
    storage: &Storage,
    file: &DataFile,
    schema: &SchemaRef,
    rows: Option<&RoaringBitmap>,
) -> Result<Batches> {
    let url = storage.url_of(&file.path);
    let damaged = move |reason: String| TableError::Damaged { url: url.clone(), reason };
    let offsets = if rows.is_some() { PageIndexPolicy::Optional } else { PageIndexPolicy::Skip };
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true).with_offset_index_policy(offsets);
    let footer = ArrowReaderMetadata::load(&input, options).map_err(|error| damaged(error.to_string()))?;
    if footer.metadata().file_metadata().num_rows() as u64 != file.rows {
        return Err(damaged("it holds another number of rows than the log says".into()));
    }
    let roots = schema.fields().iter().filter_map(|field| footer.schema().index_of(field.name()).ok());
    let columns = ProjectionMask::roots(footer.parquet_schema(), roots);

    let (mut groups, mut chunks, mut selected) = (Vec::new(), Vec::new(), Vec::new());
    let (mut start, mut rows_in_groups) = (0, 0);
    for (index, group) in footer.metadata().row_groups().iter().enumerate() {
        let span = start..start + group.num_rows() as u32;
        start = span.end;
        if rows.is_some_and(|rows| rows.range_cardinality(span.clone()) == 0) {
            continue;
        }
        let wanted = rows.into_iter().flat_map(|rows| rows.range(span.clone()));
        selected.extend(wanted.map(|row| rows_in_groups + (row - span.start) as usize).map(|row| row..row + 1));
        rows_in_groups += span.len();
        groups.push(index);
        let leaves = group.columns().iter().enumerate().filter(|(leaf, _)| columns.leaf_included(*leaf));
        chunks.extend(leaves.map(|(_, chunk)| chunk.byte_range()).map(|(start, length)| start..start + length));
    }
    prefetch(&mut input, chunks)?;

    let batch_rows = (BATCH_BYTES * file.rows / file.size_bytes.max(1)).clamp(1, BATCH_ROWS) as usize;
    let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(input, footer);
    builder = builder.with_projection(columns).with_row_groups(groups).with_batch_size(batch_rows);
    if rows.is_some() {
        builder =
            builder.with_row_selection(RowSelection::from_consecutive_ranges(selected.into_iter(), rows_in_groups));
    }
    let (reader, schema) = (builder.build().map_err(|error| damaged(error.to_string()))?, Arc::clone(schema));
    Ok(Box::new(reader.map(move |batch| conform(&batch.map_err(|error| damaged(error.to_string()))?, &schema))))
}

fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let mut columns = Vec::with_capacity(schema.fields().len());
    for field in schema.fields() {
        let Some(stored) = batch.column_by_name(field.name()) else {
            columns.push(new_null_array(field.data_type(), batch.num_rows()));
            continue;
        };
        let converted = cast(stored, field.data_type())?;
        if let Some(&row) = converted.misfits.first() {
            let value = value_text(stored, row).unwrap_or_default();
            return Err(TableError::Misfit { column: field.name().clone(), value, to: type_name(field.data_type()) });
        }
        columns.push(converted.array);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
}

/// Leaves out the rows at these positions from a whole file's batches.
pub fn without_rows(batches: Batches, rows: RoaringBitmap) -> Batches {
    let mut next_row = 0;
    Box::new(batches.map(move |batch| {
        let (batch, first) = (batch?, next_row);
        next_row += batch.num_rows() as u32;
        if rows.range_cardinality(first..next_row) == 0 {
            return Ok(batch);
        }
        let mut keep = BooleanBufferBuilder::new(batch.num_rows());
        keep.append_n(batch.num_rows(), true);
        rows.range(first..next_row).for_each(|row| keep.set_bit((row - first) as usize, false));
        Ok(filter_record_batch(&batch, &BooleanArray::new(keep.finish(), None))?)
    }))
}

/// A file on object storage, of which the parts that will be read are fetched ahead.
struct RemoteFile {
    storage: Storage,
    path: String,
    size: u64,
    fetched: Vec<(u64, Bytes)>,
}

impl RemoteFile {
    fn open(storage: &Storage, path: &str, size: u64) -> Result<Self> {
        let start = size.saturating_sub(TAIL_BYTES);
        let tail = storage.get_range(path, start..size)?;
        Ok(Self { storage: storage.clone(), path: path.to_owned(), size, fetched: vec![(start, tail)] })
    }

    fn fetch(&mut self, mut ranges: Vec<Range<u64>>) -> Result<()> {
        ranges.retain(|range| self.held(range.start, (range.end - range.start) as usize).is_none());
        ranges.dedup_by(|next, last| (last.end == next.start).then(|| last.end = next.end).is_some());
        let contents = self.storage.get_ranges(&self.path, &ranges)?;
        self.fetched.extend(ranges.iter().map(|range| range.start).zip(contents));
        Ok(())
    }

    /// The longest fetched stretch from `start` on, if it has at least `length` bytes.
    fn held(&self, start: u64, length: usize) -> Option<Bytes> {
        let stretches = self.fetched.iter().filter_map(|(first, content)| {
            let skip = start.checked_sub(*first)? as usize;
            (skip + length <= content.len()).then(|| content.slice(skip..))
        });
        stretches.max_by_key(Bytes::len)
    }

    fn held_or_get(&self, start: u64, length: usize, end: u64) -> parquet::errors::Result<Bytes> {
        let fetch =
            || self.storage.get_range(&self.path, start..end).map_err(|error| ParquetError::External(error.into()));
        self.held(start, length).map_or_else(fetch, Ok)
    }
}

impl Length for RemoteFile {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for RemoteFile {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        self.held_or_get(start, 1, self.size).map(Buf::reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let mut bytes = self.held_or_get(start, length, start + length as u64)?;
        bytes.truncate(length);
        Ok(bytes)
    }
}
