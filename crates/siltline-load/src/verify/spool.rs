//! The source's batches, parked on disk until the comparison has shown which rows are wanted.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use roaring::RoaringBitmap;
use siltline_change::Context;
use siltline_change::parallel::lock;
use siltline_table::TableError;

use crate::{LoadError, Result};

pub(super) struct Spool {
    folder: PathBuf,
    /// A file without a name, and where each batch starts in it.
    content: Mutex<(File, Vec<u64>)>,
}

fn failed(folder: &std::path::Path, cause: std::io::Error) -> LoadError {
    TableError::Scratch { folder: folder.display().to_string(), cause }.into()
}

impl Spool {
    pub(super) fn new(context: &Context) -> Result<Self> {
        let folder = context.scratch.clone();
        let file = std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
        Ok(Self { content: Mutex::new((file.map_err(|cause| failed(&folder, cause))?, Vec::new())), folder })
    }

    /// Gives the batch's number.
    pub(super) fn push(&self, batch: &RecordBatch) -> Result<u32> {
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(batch)?;
        let bytes = writer.into_inner()?;
        let (file, starts) = &mut *lock(&self.content);
        let start = file.seek(SeekFrom::End(0)).and_then(|start| file.write_all(&bytes).map(|()| start));
        starts.push(start.map_err(|cause| failed(&self.folder, cause))?);
        Ok(starts.len() as u32 - 1)
    }

    pub(super) fn read(&self, batch: u32, rows: &RoaringBitmap) -> Result<RecordBatch> {
        let (file, starts) = &mut *lock(&self.content);
        file.seek(SeekFrom::Start(starts[batch as usize])).map_err(|cause| failed(&self.folder, cause))?;
        let whole = StreamReader::try_new_buffered(Read::by_ref(file), None)?.next();
        let whole = whole.ok_or_else(|| ArrowError::IpcError("a parked batch is gone".into()))??;
        Ok(take_record_batch(&whole, &UInt32Array::from_iter_values(rows))?)
    }
}
