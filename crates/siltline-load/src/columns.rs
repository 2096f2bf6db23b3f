//! The table's columns as one load sees them grow: matching by name, adding and widening.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use siltline_change::cast::value_text;
use siltline_change::types::{self, find_name, same_name, type_name};
use siltline_change::{KnownColumn, NewColumns, SourceError, TypeOrigin};
use siltline_project::{ColumnType, MatchColumns, Object};
use siltline_table::Snapshot;

use crate::{LoadError, Result};

/// On a column that was renamed because Delta tells no names apart by case: the source's spelling.
const SOURCE_NAME: &str = "siltline.sourceName";

#[derive(Debug, Clone)]
pub(crate) struct Column {
    pub name: String,
    source_name: String,
    /// `Null` until a value gives it a type.
    pub data_type: DataType,
    pub origin: TypeOrigin,
    pub inferred: bool,
    /// The source has been told this type.
    announced: bool,
    /// Rows of this type have gone to a file in this attempt.
    written: bool,
    /// The source has the column.
    delivered: bool,
}

impl Column {
    fn field(&self) -> Field {
        let mut field = match &self.data_type {
            DataType::Null => types::untyped(&self.name),
            other => Field::new(&self.name, types::without_null(other), true),
        };
        if self.source_name != self.name {
            field.metadata_mut().insert(SOURCE_NAME.to_owned(), self.source_name.clone());
        }
        if self.inferred && self.data_type != DataType::Null { types::inferred(field) } else { field }
    }
}

/// How one incoming schema maps onto the table, as long as the table's columns stay as they are.
pub(crate) struct Mapping {
    pub incoming: SchemaRef,
    pub schema: SchemaRef,
    /// For each of the table's columns, the incoming one that fills it.
    pub sources: Vec<Option<usize>>,
    pub columns: Vec<Column>,
    /// Positions among the table's columns.
    pub key: Vec<usize>,
}

pub(crate) struct Columns<'a> {
    object: &'a Object,
    /// The stored spelling and order, if the table is being added to.
    key: Vec<String>,
    stored: Option<Snapshot>,
    new_columns: NewColumns,
    columns: Vec<Column>,
    schema: SchemaRef,
    /// Whether the last attempt was dropped at our wish, rather than the source's.
    asked_for_restart: bool,
    pub warnings: Vec<String>,
}

fn arrow_type(declared: ColumnType) -> DataType {
    match declared {
        ColumnType::Boolean => DataType::Boolean,
        ColumnType::Int => DataType::Int32,
        ColumnType::Long => DataType::Int64,
        ColumnType::Float => DataType::Float32,
        ColumnType::Double => DataType::Float64,
        ColumnType::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
        ColumnType::String => DataType::Utf8,
        ColumnType::Binary => DataType::Binary,
        ColumnType::Date => DataType::Date32,
        ColumnType::Timestamp => types::timestamp(),
        ColumnType::TimestampTz => types::timestamp_tz(),
    }
}

impl<'a> Columns<'a> {
    /// `stored` is the table that the load adds to; a full load has none.
    pub(crate) fn new(object: &'a Object, stored: Option<&Snapshot>) -> Self {
        let mut this = Self {
            object,
            key: stored
                .map(|stored| &stored.state().identity.key)
                .filter(|key| !key.is_empty())
                .unwrap_or(&object.key)
                .clone(),
            stored: stored.cloned(),
            new_columns: NewColumns::Add,
            columns: Vec::new(),
            schema: Arc::new(Schema::empty()),
            asked_for_restart: false,
            warnings: Vec::new(),
        };
        for field in stored.iter().flat_map(|stored| stored.schema().fields()) {
            let source_name = field.metadata().get(SOURCE_NAME).unwrap_or(field.name());
            let data_type = if types::is_untyped(field) { DataType::Null } else { field.data_type().clone() };
            let origin = if data_type == DataType::Null { TypeOrigin::Seen } else { TypeOrigin::Stored };
            this.push(field.name(), source_name, data_type, origin, types::is_inferred(field));
            if object.excludes(field.name()) {
                this.warn(format!(
                    "column `{}` is excluded but still stored; `silt load --full` removes it",
                    field.name()
                ));
            }
        }
        this
    }

    fn push(
        &mut self,
        name: &str,
        source_name: &str,
        data_type: DataType,
        origin: TypeOrigin,
        inferred: bool,
    ) -> usize {
        let (data_type, origin, inferred) = match self.object.declared_type(name) {
            Some(declared) => (arrow_type(declared), TypeOrigin::Declared, false),
            None => (data_type, origin, inferred),
        };
        let (name, source_name) = (name.to_owned(), source_name.to_owned());
        self.columns.push(Column {
            name,
            source_name,
            data_type,
            origin,
            inferred,
            announced: false,
            written: false,
            delivered: false,
        });
        self.refresh_schema();
        self.columns.len() - 1
    }

    fn refresh_schema(&mut self) {
        self.schema = Arc::new(Schema::new(self.columns.iter().map(Column::field).collect::<Vec<_>>()));
    }

    pub(crate) fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Begins an attempt at extracting, and gives the types for the source to aim for.
    pub(crate) fn announce(&mut self) -> Vec<KnownColumn> {
        // A source that starts again may have revised its guesses, and not only towards wider types.
        if !std::mem::take(&mut self.asked_for_restart) {
            let guessed = self.columns.iter_mut().filter(|column| column.origin == TypeOrigin::Seen && column.inferred);
            guessed.for_each(|column| column.data_type = DataType::Null);
            self.refresh_schema();
        }
        let mut known = Vec::new();
        for column in &mut self.columns {
            (column.announced, column.written) = (column.data_type != DataType::Null, false);
            if column.announced {
                known.push(KnownColumn {
                    name: column.source_name.clone(),
                    data_type: column.data_type.clone(),
                    origin: column.origin,
                });
            }
        }
        let absent = self.object.columns.iter().filter(|(name, _)| self.position(name).is_none());
        known.extend(absent.map(|(name, declared)| KnownColumn {
            name: name.clone(),
            data_type: arrow_type(*declared),
            origin: TypeOrigin::Declared,
        }));
        known
    }

    /// Takes in the columns that the source names before it reads.
    pub(crate) fn expect(&mut self, incoming: &Schema, new_columns: NewColumns) -> Result<()> {
        self.new_columns = if self.stored.is_some() { new_columns } else { NewColumns::Add };
        self.take_in(incoming).map(drop)
    }

    fn position(&self, name: &str) -> Option<usize> {
        find_name(self.columns.iter().map(|column| column.name.as_str()), name)
    }

    /// For each of the table's columns, which this adds to, the incoming one that fills it.
    fn take_in(&mut self, incoming: &Schema) -> Result<Vec<Option<usize>>> {
        let is_first = self.columns.is_empty();
        let mut sources = vec![None; self.columns.len()];
        let wanted = incoming.fields().iter().enumerate().filter(|(_, field)| !self.object.excludes(field.name()));
        let mut unmatched: Vec<_> = wanted.collect();
        // Exact spellings go first, so that `ID` never takes the column of an `id` that follows it.
        for is_exact in [true, false] {
            unmatched.retain(|(index, field)| {
                let matches = |column: &Column| match is_exact {
                    true => column.source_name == *field.name(),
                    false => {
                        self.object.match_columns == MatchColumns::IgnoreCase && same_name(&column.name, field.name())
                    }
                };
                let Some(at) = (0..sources.len()).find(|&at| sources[at].is_none() && matches(&self.columns[at]))
                else {
                    return true;
                };
                sources[at] = Some(*index);
                if !is_exact {
                    self.warn(format!(
                        "`{}` is taken as the column `{}`, which differs only in case",
                        field.name(),
                        self.columns[at].name
                    ));
                }
                false
            });
        }
        for (index, field) in unmatched {
            let spelled = field.name();
            if self.new_columns == NewColumns::Ignore {
                self.warn(format!(
                    "column `{spelled}` is ignored, as the table does not have it; a full load would add it"
                ));
                continue;
            }
            let mut names = std::iter::once(spelled.clone()).chain((2..).map(|number| format!("{spelled}_{number}")));
            let is_free = |name: &String| !self.columns.iter().any(|column| same_name(&column.name, name));
            let name = names.find(is_free).unwrap_or_default();
            if name != *spelled {
                self.warn(format!("there is more than one column named `{spelled}`; this one is stored as `{name}`"));
            } else if !is_first {
                self.warn(format!("column `{name}` is new; it is NULL in older rows"));
            }
            self.push(&name, spelled, DataType::Null, TypeOrigin::Seen, false);
            sources.push(Some(index));
        }
        for (at, source) in sources.iter().enumerate() {
            if let Some(index) = source {
                self.columns[at].delivered = true;
                self.follow_type(at, incoming.field(*index))?;
            }
        }
        Ok(sources)
    }

    /// Widens a column where the incoming type alone calls for it. Other types are tried value by
    /// value first, so that a `long` among decimals does not rewrite the table.
    fn follow_type(&mut self, at: usize, incoming: &Field) -> Result<()> {
        use DataType::*;
        let (column, arriving, is_guess) =
            (&self.columns[at], types::stored_type(incoming.data_type()), types::is_inferred(incoming));
        match (&column.data_type, &arriving) {
            _ if column.origin == TypeOrigin::Declared || arriving == Null || arriving == column.data_type => Ok(()),
            (Null, _) => {
                self.columns[at].inferred = is_guess;
                self.retype(at, arriving)
            }
            // Only the source still has the text that it made these values from.
            (Utf8, _) if is_guess && !column.announced => self.restart(),
            (_, Utf8) if column.origin == TypeOrigin::Seen => self.retype(at, Utf8),
            // A source that guesses types sends text for a stored number only once it has met a code.
            (number, Utf8) if number.is_numeric() && column.inferred && is_guess => self.retype(at, Utf8),
            (Int32, Int64) | (Decimal128(..), Decimal128(..)) | (Date32, Timestamp(..)) if !is_guess => {
                self.widen(at, &arriving).map(drop)
            }
            (nested, _) if nested.is_nested() => self.widen(at, &arriving).map(drop),
            _ => Ok(()),
        }
    }

    fn widen(&mut self, at: usize, arriving: &DataType) -> Result<bool> {
        let current = &self.columns[at].data_type;
        let wider = match types::widen(current, arriving) {
            Some(DataType::Float64) if self.outgrows_double(at) => types::widest_decimal(current),
            wider => wider,
        };
        match wider.filter(|wider| wider != current) {
            Some(wider) => self.retype(at, wider).map(|()| true),
            None => Ok(false),
        }
    }

    /// Whether the column's stored numbers may have more digits than a double keeps.
    fn outgrows_double(&self, at: usize) -> bool {
        let stored = self.stored.as_ref().filter(|_| !self.columns[at].data_type.is_floating());
        stored.filter(|stored| at < stored.schema().fields().len()).is_some_and(|stored| {
            let bounds = stored.files().iter().map(|file| file.statistics(stored.schema()).columns.swap_remove(at));
            let mut texts =
                bounds.flat_map(|bounds| [bounds.min, bounds.max]).filter_map(|bound| value_text(&bound?, 0));
            texts.any(|text| text.bytes().filter(u8::is_ascii_digit).count() > f64::DIGITS as usize)
        })
    }

    /// Makes room for values of type `arriving` that did not fit, if the rules allow.
    pub(crate) fn make_room(&mut self, at: usize, arriving: &DataType, holds_code: bool) -> Result<bool> {
        let column = &self.columns[at];
        let may_be_text = column.origin == TypeOrigin::Seen || (column.inferred && holds_code);
        if column.origin == TypeOrigin::Declared || column.data_type == DataType::Utf8 {
            return Ok(false);
        }
        Ok(self.widen(at, &types::stored_type(arriving))?
            || (may_be_text && self.retype(at, DataType::Utf8).map(|()| true)?))
    }

    /// Asks for a restart if rows of the old type have been written.
    fn retype(&mut self, at: usize, to: DataType) -> Result<()> {
        let column = &mut self.columns[at];
        let from = std::mem::replace(&mut column.data_type, to);
        column.announced = false;
        let (restart, name, to) = (column.written, column.name.clone(), type_name(&column.data_type));
        if column.origin == TypeOrigin::Stored {
            self.warn(format!("column `{name}` widens from {} to {to}, which rewrites the table", type_name(&from)));
        }
        self.refresh_schema();
        if restart { self.restart() } else { Ok(()) }
    }

    fn restart(&mut self) -> Result<()> {
        self.asked_for_restart = true;
        Err(SourceError::Restart.into())
    }

    /// `place` says where the batch came from. A deletion brings its key columns alone.
    pub(crate) fn map(
        &mut self,
        incoming: &SchemaRef,
        is_deletion: bool,
        place: impl Fn() -> String,
    ) -> Result<Mapping> {
        let sources = self.take_in(incoming)?;
        let key = self
            .key_positions(|at| sources[at].is_some())
            .map_err(|column| no_key_column(place(), column, incoming))?;
        for at in (0..sources.len()).filter(|at| sources[*at].is_none() && !is_deletion) {
            let name = &self.columns[at].name;
            if !self.object.excludes(name) {
                self.warn(format!(
                    "column `{name}` is missing from the source; it is kept, and NULL in the rows that came without it"
                ));
            }
        }
        Ok(Mapping {
            incoming: Arc::clone(incoming),
            schema: Arc::clone(&self.schema),
            sources,
            columns: self.columns.clone(),
            key,
        })
    }

    fn key_positions(&self, is_there: impl Fn(usize) -> bool) -> std::result::Result<Vec<usize>, &String> {
        self.key.iter().map(|name| self.position(name).filter(|at| is_there(*at)).ok_or(name)).collect()
    }

    pub(crate) fn is_current(&self, mapping: &Mapping) -> bool {
        Arc::ptr_eq(&mapping.schema, &self.schema)
    }

    /// Notes that these columns of a current mapping are being written.
    pub(crate) fn fix_types(&mut self, written: &[usize]) {
        written.iter().for_each(|at| self.columns[*at].written = true);
    }

    /// The columns on which table and source can be compared: the key, and those that the source
    /// still has. A source that is empty may name none, and then all count.
    pub(crate) fn compared(&self) -> SchemaRef {
        let names_none = !self.columns.iter().any(|column| column.delivered);
        let compared =
            self.columns.iter().filter(|column| column.delivered || names_none || self.key.contains(&column.name));
        Arc::new(Schema::new(compared.map(Column::field).collect::<Vec<_>>()))
    }

    /// The table's schema and key after this load. A source that named no column at all leaves the
    /// columns of the table being `replaced`, or else those that the definition names.
    pub(crate) fn finish(&mut self, replaced: Option<&Snapshot>) -> Result<(SchemaRef, Vec<String>)> {
        if self.columns.is_empty() {
            self.columns = Self::new(self.object, replaced).columns;
            for name in self.object.key.iter().chain(self.object.columns.iter().map(|(name, _)| name)) {
                if self.position(name).is_none() {
                    self.push(name, name, DataType::Null, TypeOrigin::Seen, false);
                }
            }
            self.refresh_schema();
        }
        if self.columns.is_empty() {
            return Err(LoadError::NoColumns);
        }
        for (name, _) in &self.object.columns {
            if self.position(name).is_none() {
                self.warn(format!("`columns` names `{name}`, which the source does not have"));
            }
        }
        let key =
            self.key_positions(|_| true).map_err(|column| no_key_column("the source".into(), column, &self.schema))?;
        Ok((Arc::clone(&self.schema), key.into_iter().map(|at| self.columns[at].name.clone()).collect()))
    }
}

fn no_key_column(place: String, column: &str, schema: &Schema) -> LoadError {
    let names: Vec<String> = schema.fields().iter().map(|field| format!("`{}`", field.name())).collect();
    LoadError::NoKeyColumn { place, column: column.to_owned(), found: names.join(", ") }
}
