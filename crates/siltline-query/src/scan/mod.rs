//! Reads one commit of a table: from Parquet or from memory, with DDM columns beside its own.

mod attach;
mod cache;
mod operator;
mod parquet;
mod provider;
mod resident;
mod statistics;

use std::fmt;
use std::sync::Arc;

use arrow::array::{BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use roaring::RoaringBitmap;
use siltline_change::types::{find_column, same_name};
use siltline_project::{Join, Object, ObjectName};
use siltline_table::{DataFile, Snapshot, Table};

pub use cache::Cache;
pub(crate) use operator::{Operator, OperatorExec};
pub(crate) use provider::{Extra, StoredProvider};
pub(crate) use statistics::Bounds;

use crate::Catalog;
use crate::ddm::Folders;
use crate::error::Result;

/// A table or view at one commit.
pub(crate) struct Stored {
    pub name: ObjectName,
    pub table: Table,
    pub snapshot: Snapshot,
    /// The key's columns, in its order. Empty unless the rows were loaded with the key now defined.
    pub key: Vec<usize>,
    /// With the objects that aliases stand for as parents.
    pub joins: Vec<Join>,
    pub is_optimized: bool,
    pub ddm: Folders,
    pub cache: Option<Cache>,
}

impl fmt::Debug for Stored {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} at commit {}", self.name, self.snapshot.commit())
    }
}

impl Stored {
    pub fn open(catalog: &Catalog, object: &Object) -> Result<Option<Self>> {
        let table = catalog.table(&object.name);
        let Some(snapshot) = table.snapshot()? else { return Ok(None) };
        let loaded_key = &snapshot.state().identity.key;
        let position = |name: &String| {
            let is_loaded = loaded_key.len() == object.key.len() && loaded_key.iter().any(|key| same_name(key, name));
            find_column(snapshot.schema(), name).filter(|_| is_loaded)
        };
        let resolved = |join: &Join| {
            let parent = catalog.project.resolve_alias(catalog.project.get(&join.parent)?).name.clone();
            Some(Join { parent, on: join.on.clone() })
        };
        Ok(Some(Self {
            name: object.name.clone(),
            key: object.key.iter().map(position).collect::<Option<_>>().unwrap_or_default(),
            joins: object.joins.iter().filter_map(resolved).collect(),
            is_optimized: object.optimized,
            ddm: Folders::of(&catalog.storage, &object.name),
            cache: catalog.cache.clone().filter(|_| object.optimized),
            table,
            snapshot,
        }))
    }

    pub fn schema(&self) -> &SchemaRef {
        self.snapshot.schema()
    }

    pub fn files(&self) -> &[DataFile] {
        self.snapshot.files()
    }

    /// A row's ordinal counts through all files, dead rows included. This gives each file's first.
    pub fn first_ordinals(&self) -> Vec<u64> {
        let firsts = self.files().iter().scan(0, |next, file| Some(std::mem::replace(next, *next + file.rows)));
        firsts.collect()
    }

    /// Some columns of every row of a file, dead ones too.
    pub fn read(&self, file: &DataFile, columns: &SchemaRef) -> Result<Vec<RecordBatch>> {
        Ok(self.table.read(file, columns)?.collect::<Result<_, _>>()?)
    }
}

/// The engine is quicker on text that it can point into than on text that it has to copy.
pub(crate) fn scan_type(stored: &DataType) -> DataType {
    match stored {
        DataType::Utf8 => DataType::Utf8View,
        other => other.clone(),
    }
}

pub(crate) fn scan_schema(stored: &Schema) -> SchemaRef {
    let fields = stored.fields().iter().map(|field| Field::new(field.name(), scan_type(field.data_type()), true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// Which of `count` rows, from `first` on, are not dead.
fn live_mask(dead: &RoaringBitmap, first: u32, count: usize) -> BooleanBuffer {
    let mut live = BooleanBufferBuilder::new(count);
    live.append_n(count, true);
    dead.range(first..first + count as u32).for_each(|row| live.set_bit((row - first) as usize, false));
    live.finish()
}

/// For calls that wait on the storage, made while the engine plans or runs a query.
fn blocking<T>(work: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(work)
}
