//! Checkpoints: a snapshot's actions as one Parquet file, so that readers need not replay the log.
//!
//! Ours list no removed files. Those would grow with the history, and vacuum does not need them.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use arrow::json::{LineDelimitedWriter, ReaderBuilder};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use serde::{Deserialize, Serialize};
use siltline_change::types::{list_of, map_of};

use super::actions::{self, Action};
use super::{FOLDER, Snapshot};
use crate::error::optional;
use crate::{Result, Storage};

pub(crate) const POINTER_PATH: &str = "_delta_log/_last_checkpoint";

/// The content of `_last_checkpoint`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Pointer {
    pub version: u64,
    #[serde(default)]
    size: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    parts: Option<u32>,
}

impl Pointer {
    /// The pointer is only a hint, so one that cannot be parsed counts as absent.
    pub(crate) fn last(storage: &Storage) -> Result<Option<Self>> {
        Ok(optional(storage.get(POINTER_PATH))?.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    /// From what follows the commit number in the name of a checkpoint, or of its last part.
    pub(crate) fn from_name(version: u64, rest: &str) -> Option<Self> {
        let parts = match rest.strip_prefix(".checkpoint.")?.strip_suffix("parquet")?.split_once('.') {
            None => None,
            Some((part, parts)) if parts.strip_suffix('.') == Some(part) => Some(part.parse().ok()?),
            Some(_) => return None,
        };
        Some(Self { version, size: 0, parts })
    }

    fn paths(&self) -> Vec<String> {
        let stem = format!("{FOLDER}/{:020}.checkpoint", self.version);
        match self.parts {
            None => vec![format!("{stem}.parquet")],
            Some(parts) => (1..=parts).map(|part| format!("{stem}.{part:010}.{parts:010}.parquet")).collect(),
        }
    }
}

pub(crate) fn read(storage: &Storage, pointer: Pointer) -> Result<Vec<Action>> {
    let mut writer = LineDelimitedWriter::new(Vec::new());
    for path in pointer.paths() {
        let builder = ParquetRecordBatchReaderBuilder::try_new(storage.get(&path)?)?;
        let wanted = ["protocol", "metaData", "domainMetadata", "txn", "add"];
        let columns = ProjectionMask::columns(builder.parquet_schema(), wanted);
        for batch in builder.with_projection(columns).build()? {
            writer.write(&batch?)?;
        }
    }
    writer.finish()?;
    Ok(actions::from_lines(&writer.into_inner())?)
}

/// Writes the checkpoint, but does not point `_last_checkpoint` at it.
pub(crate) fn write(storage: &Storage, snapshot: &Snapshot) -> Result<Pointer> {
    let actions = snapshot.actions();
    let schema = Arc::new(schema());
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None);
    let mut writer = ArrowWriter::try_new(Vec::new(), Arc::clone(&schema), Some(properties.build()))?;
    for batch in ReaderBuilder::new(schema).build(actions::to_lines(&actions)?.as_slice())? {
        writer.write(&batch?)?;
    }
    let pointer = Pointer { version: snapshot.commit(), size: actions.len(), parts: None };
    storage.put(&pointer.paths()[0], writer.into_inner()?)?;
    Ok(pointer)
}

pub(crate) fn publish(storage: &Storage, snapshot: &Snapshot) -> Result<()> {
    let pointer = write(storage, snapshot)?;
    storage.put(POINTER_PATH, serde_json::to_vec(&pointer)?)
}

fn schema() -> Schema {
    use DataType::{Boolean, Int32, Int64, Utf8};
    let fields = |fields: &[(&str, DataType)]| -> Vec<Field> {
        fields.iter().map(|(name, data_type)| Field::new(*name, data_type.clone(), true)).collect()
    };
    let record = |parts: &[(&str, DataType)]| DataType::Struct(fields(parts).into());
    let (names, properties) = (|| list_of(Utf8), || map_of(Utf8, Utf8));
    let deletion_vector = record(&[
        ("storageType", Utf8),
        ("pathOrInlineDv", Utf8),
        ("offset", Int32),
        ("sizeInBytes", Int32),
        ("cardinality", Int64),
    ]);
    let protocol = record(&[
        ("minReaderVersion", Int32),
        ("minWriterVersion", Int32),
        ("readerFeatures", names()),
        ("writerFeatures", names()),
    ]);
    let metadata = record(&[
        ("id", Utf8),
        ("name", Utf8),
        ("description", Utf8),
        ("format", record(&[("provider", Utf8), ("options", properties())])),
        ("schemaString", Utf8),
        ("partitionColumns", names()),
        ("configuration", properties()),
        ("createdTime", Int64),
    ]);
    let add = record(&[
        ("path", Utf8),
        ("partitionValues", properties()),
        ("size", Int64),
        ("modificationTime", Int64),
        ("dataChange", Boolean),
        ("stats", Utf8),
        ("tags", properties()),
        ("deletionVector", deletion_vector),
    ]);
    Schema::new(fields(&[
        ("protocol", protocol),
        ("metaData", metadata),
        ("domainMetadata", record(&[("domain", Utf8), ("configuration", Utf8), ("removed", Boolean)])),
        ("txn", record(&[("appId", Utf8), ("version", Int64), ("lastUpdated", Int64)])),
        ("add", add),
        ("remove", record(&[("path", Utf8), ("deletionTimestamp", Int64), ("dataChange", Boolean)])),
    ]))
}
