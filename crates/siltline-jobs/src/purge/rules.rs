//! An object's purge rules, bound to its columns. A purge and later loads judge rows with the same code.

use std::sync::Arc;

use arrow::array::{Array, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use siltline_change::{Cause, Context, types};
use siltline_load::RowFilter;
use siltline_project::{Object, Purge, nearest};
use siltline_query::{RowExpression, Verdict};
use siltline_table::DataFile;

use super::exclusion::{BoundExclusion, Sets};
use super::window::BoundWindow;
use crate::JobError;
use crate::engine::Workspace;

pub(super) struct Rules {
    window: Option<BoundWindow>,
    retain: Option<RowExpression>,
    hold: Option<RowExpression>,
    exclusions: Vec<BoundExclusion>,
    /// The columns that the rules read.
    pub columns: SchemaRef,
}

/// The rows of one batch by their fate. No row is in two of these.
pub(super) struct Judgement {
    pub by_retention: BooleanBuffer,
    pub by_exclusion: BooleanBuffer,
    pub held: usize,
    pub undecided: usize,
}

impl Judgement {
    pub(super) fn doomed(&self) -> BooleanBuffer {
        &self.by_retention | &self.by_exclusion
    }
}

/// What a file's statistics settle without reading it.
#[derive(PartialEq, Eq)]
pub(super) enum Fate {
    AllStay,
    AllExpired,
    Open,
}

/// `owner` is how a message names the object that has the schema.
pub(super) fn data_column(schema: &Schema, name: &str, owner: &str) -> Result<FieldRef, String> {
    types::find_column(schema, name).map(|at| Arc::clone(&schema.fields()[at])).ok_or_else(|| {
        let near = nearest(name, schema.fields().iter().map(|field| field.name().as_str()));
        format!(
            "{owner} has no data column `{name}`{}",
            near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
        )
    })
}

impl Rules {
    /// Any rule that cannot work is a definition error. Reads no row.
    pub(super) fn bind(
        workspace: &Workspace,
        object: &Object,
        purge: &Purge,
        schema: &SchemaRef,
        sets: &Sets,
    ) -> Result<Self, JobError> {
        let Workspace { project, context, .. } = workspace;
        let refuse = |setting: &str, why: String| {
            project.error_at(object, &["purge", setting], format!("the purge of {}: {why}", object.name))
        };
        let condition = |setting: &str, sql: &Option<String>| {
            let compiled = sql.as_ref().map(|sql| RowExpression::compile(project, object, sql, schema, context));
            compiled.transpose().map_err(|error| refuse(setting, format!("`{setting}`: {error}")))
        };
        let now = context.clock.now().with_timezone(&project.settings.timezone);
        let window = purge
            .window
            .as_ref()
            .map(|window| BoundWindow::bind(window, data_column(schema, &window.column, "the object")?, now));
        let window = window.transpose().map_err(|why| refuse("window", why))?;
        let exclusions = purge.exclusions.iter().map(|exclusion| BoundExclusion::bind(exclusion, schema, sets));
        let exclusions = exclusions.collect::<Result<Vec<_>, _>>().map_err(|why| refuse("exclusion", why))?;
        let (retain, hold) = (condition("retain", &purge.retain)?, condition("hold", &purge.hold)?);

        let mut read: Vec<&FieldRef> = window.iter().map(|window| &window.column).collect();
        read.extend(exclusions.iter().flat_map(|exclusion| &exclusion.own));
        read.extend(retain.iter().chain(&hold).flat_map(|condition| condition.columns().fields()));
        let columns = schema.fields().iter().filter(|field| read.iter().any(|wanted| wanted.name() == field.name()));
        let columns = Arc::new(Schema::new(columns.cloned().collect::<Vec<_>>()));
        Ok(Self { window, retain, hold, exclusions, columns })
    }

    /// Reads the exclusion sets, which together keep at most a quarter of the memory.
    pub(super) fn with_sets(mut self, context: &Context) -> Result<Self, JobError> {
        let memory_bytes = context.memory_bytes / 4 / self.exclusions.len().max(1);
        self.exclusions.iter_mut().try_for_each(|exclusion| exclusion.read_set(context, memory_bytes))?;
        self.exclusions.retain(|exclusion| !exclusion.is_empty());
        Ok(self)
    }

    pub(super) fn fate(&self, file: &DataFile) -> Fate {
        let window = self.window.iter().map(|window| window.verdict(file));
        let verdicts: Vec<Verdict> = window.chain(self.retain.iter().map(|retain| retain.verdict(file))).collect();
        let none_is_null = verdicts.iter().all(|verdict| matches!(verdict, Verdict::AllTrue | Verdict::AllFalse));
        let none_is_held =
            self.hold.iter().all(|hold| matches!(hold.verdict(file), Verdict::AllFalse | Verdict::NoneTrue));
        match verdicts.contains(&Verdict::AllFalse) {
            true if none_is_null && none_is_held => Fate::AllExpired,
            false if none_is_null && self.exclusions.is_empty() => Fate::AllStay,
            _ => Fate::Open,
        }
    }

    /// A row for which either retention condition is NULL is not deleted by retention.
    pub(super) fn judge(&self, batch: &RecordBatch) -> Result<Judgement, JobError> {
        let none = || BooleanBuffer::new_unset(batch.num_rows());
        let evaluate = |setting: &str, condition: &Option<RowExpression>| {
            let result = condition.as_ref().map(|condition| condition.evaluate(batch)).transpose();
            result.map_err(|error| JobError::Failed(format!("`{setting}` cannot be worked out for every row: {error}")))
        };
        let (mut failing, mut unknown, mut listed) = (none(), none(), none());
        for meets in self.window.iter().map(|window| window.contains(batch)).chain(evaluate("retain", &self.retain)?) {
            failing = &failing | &!meets.values();
            unknown = meets.nulls().map_or(unknown.clone(), |nulls| &unknown | &!nulls.inner());
        }
        for exclusion in &self.exclusions {
            listed = &listed | &exclusion.lists(batch)?;
        }
        let on_hold = evaluate("hold", &self.hold)?.map_or_else(none, |meets| is_true(&meets));
        let expired = &failing & &!&unknown;
        let by_retention = &expired & &!&on_hold;
        let by_exclusion = &(&listed & &!&expired) & &!&on_hold;
        let held = (&(&expired | &listed) & &on_hold).count_set_bits();
        Ok(Judgement { by_retention, by_exclusion, held, undecided: (&unknown & &!&listed).count_set_bits() })
    }
}

fn is_true(condition: &BooleanArray) -> BooleanBuffer {
    condition.nulls().map_or_else(|| condition.values().clone(), |nulls| condition.values() & nulls.inner())
}

impl RowFilter for Rules {
    fn doomed(&self, batch: &RecordBatch) -> Result<BooleanArray, Cause> {
        Ok(BooleanArray::new(self.judge(batch)?.doomed(), None))
    }
}
