//! Exclusion sets: the objects that list what must go.

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use siltline_change::types::{self, type_name};
use siltline_change::{Context, cast, hash, parallel};
use siltline_project::{Exclusion, ObjectName, Purge};
use siltline_table::{Snapshot, Sorter, Table};

use super::key_set::KeySet;
use super::rules::data_column;
use crate::JobError;
use crate::engine::Workspace;

/// The sets as they stood at one moment; `None` for one that was never loaded.
pub(super) struct Sets(Vec<(ObjectName, Table, Option<Snapshot>)>);

impl Sets {
    /// Goes by name alone: rules in force may name a set that the definitions no longer have.
    pub(super) fn now<'a>(workspace: &Workspace, rules: impl IntoIterator<Item = &'a Purge>) -> Result<Self, JobError> {
        let mut sets = Self(Vec::new());
        for name in rules.into_iter().flat_map(|purge| &purge.exclusions).map(|exclusion| &exclusion.set) {
            if !sets.0.iter().any(|(known, ..)| known == name) {
                let table = Table::new(&workspace.storage, &name.schema, &name.object, &workspace.context);
                sets.0.push((name.clone(), table.clone(), table.snapshot()?));
            }
        }
        Ok(sets)
    }

    fn get(&self, name: &ObjectName) -> Option<(&Table, &Snapshot)> {
        self.0
            .iter()
            .find(|(known, ..)| known == name)
            .and_then(|(_, table, snapshot)| Some((table, snapshot.as_ref()?)))
    }

    pub(super) fn is_loaded(&self, name: &ObjectName) -> bool {
        self.get(name).is_some()
    }
}

pub(super) struct BoundExclusion {
    /// The target's columns, and the set's in the same order.
    pub own: Vec<FieldRef>,
    listed: SchemaRef,
    set: (Table, Snapshot),
    keys: KeySet,
}

impl BoundExclusion {
    /// Checks names and types. The set matches nothing until [`Self::read_set`].
    pub(super) fn bind(exclusion: &Exclusion, target: &Schema, sets: &Sets) -> Result<Self, String> {
        let name = &exclusion.set;
        let (table, snapshot) = sets
            .get(name)
            .ok_or_else(|| format!("the exclusion set {name} has never been loaded. Run `silt load {name}` first"))?;
        let (mut own, mut listed) = (Vec::new(), Vec::new());
        for pair in &exclusion.on {
            let (ours, theirs) = (
                data_column(target, &pair.own, "the object")?,
                data_column(snapshot.schema(), &pair.other, &name.to_string())?,
            );
            let is_open = types::is_untyped(&ours) || types::is_untyped(&theirs) || snapshot.row_count() == 0;
            if !is_open && types::widen(ours.data_type(), theirs.data_type()).is_none() {
                let (our_type, their_type) = (type_name(ours.data_type()), type_name(theirs.data_type()));
                return Err(format!(
                    "`{}` is {our_type} and cannot be compared with `{}` of {name}, which is {their_type}. Give them one type in `columns`",
                    pair.own, pair.other
                ));
            }
            own.push(ours);
            listed.push(theirs);
        }
        Ok(Self {
            own,
            listed: Schema::new(listed).into(),
            set: (table.clone(), snapshot.clone()),
            keys: KeySet::default(),
        })
    }

    /// Values are cast to the target's types; one that does not fit equals no row there.
    pub(super) fn read_set(&mut self, context: &Context, memory_bytes: usize) -> Result<(), JobError> {
        let (table, snapshot) = &self.set;
        let sorted = parallel::workers(snapshot.files().iter().collect(), context.threads, |queue| {
            let mut sorter = Sorter::new(context);
            while let Some(file) = queue.take() {
                for batch in table.read_live(file, &self.listed)? {
                    let (mut columns, mut misfits) = (Vec::new(), Vec::new());
                    for (column, own) in batch?.columns().iter().zip(&self.own) {
                        let converted = cast::cast(column, own.data_type())?;
                        columns.push(converted.array);
                        misfits.extend(converted.misfits);
                    }
                    let mut keys = comparable_keys(&columns);
                    misfits.into_iter().for_each(|row| keys[row] = None);
                    keys.into_iter().flatten().try_for_each(|key| sorter.push(KeySet::record(key)))?;
                }
            }
            Ok::<_, JobError>(sorter.finish())
        })?;
        self.keys =
            KeySet::new(&sorted.into_iter().collect(), snapshot.row_count() as usize, memory_bytes, &context.scratch)?;
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub(super) fn lists(&self, batch: &RecordBatch) -> Result<BooleanBuffer, JobError> {
        let column = |field: &FieldRef| Ok(batch.column(batch.schema_ref().index_of(field.name())?).clone());
        let keys = comparable_keys(&self.own.iter().map(column).collect::<Result<Vec<_>, JobError>>()?);
        Ok(self.keys.contains(&keys)?)
    }
}

/// `None` for a row with a NULL, which equals nothing.
fn comparable_keys(columns: &[ArrayRef]) -> Vec<Option<u128>> {
    let nulls = columns.iter().fold(None, |nulls, column| NullBuffer::union(nulls.as_ref(), column.nulls()));
    let is_whole = |row: usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
    hash::keys(columns).into_iter().enumerate().map(|(row, key)| is_whole(row).then_some(key)).collect()
}
