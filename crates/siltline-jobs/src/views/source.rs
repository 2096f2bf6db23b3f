//! A view as a source: its scripts, on any engine, with its cursor.

use std::sync::{Arc, Mutex};

use chrono::{DateTime, SubsecRound, Utc};
use siltline_change::cursor::view::{InputCommit, Transform, ViewCursor, behind_arrival};
use siltline_change::cursor::watermark::{Highest, Lookback, MarkKind, Rules, Zone};
use siltline_change::cursor::{Cursor, Mark, Watermark};
use siltline_change::parallel::lock;
use siltline_change::types::{find_column, same_name, type_name};
use siltline_change::{ChangeStream, Checked, Extraction, Mode, Request, Source, SourceError};
use siltline_project::{Incremental, Object, Strategy};
use siltline_table::TableError;

use super::arrivals::{Input, Stamps};
use super::lineage;
use crate::engine::Workspace;

pub(super) struct ViewSource<'a> {
    pub workspace: &'a Workspace,
    pub view: &'a Object,
    pub transform: Box<dyn Transform + 'a>,
}

fn unreadable(error: TableError) -> SourceError {
    SourceError::Table(error.into())
}

impl ViewSource<'_> {
    fn zone(&self) -> Zone {
        Zone::Named(self.workspace.project.settings.timezone)
    }

    /// Taken before the script reads them, so a commit in between is looked at again next time.
    fn inputs(&self) -> Result<Vec<Input<'_>>, TableError> {
        let mut inputs = Vec::new();
        for object in lineage::inputs(&self.workspace.project, self.view) {
            let table = self.workspace.table(object);
            inputs.extend(table.snapshot()?.map(|snapshot| Input { object, table, snapshot }));
        }
        Ok(inputs)
    }

    /// The value of `?`; `None` if there is nothing to go on from.
    fn bound(
        &self,
        incremental: &Incremental,
        (previous, inputs): (&ViewCursor, &[Input<'_>]),
        request: &Request<'_>,
        now: DateTime<Utc>,
    ) -> Result<Option<Mark>, SourceError> {
        let Some(position) = previous.position else { return Ok(None) };
        let stamps = Stamps::find(incremental, inputs, position.kind() == MarkKind::Integer);
        let column = incremental.column.as_deref();
        let rules = Rules {
            kind: match incremental.strategy {
                Strategy::MaxValue => position.kind(),
                _ => stamps.kind().unwrap_or(MarkKind::Instant),
            },
            zone: self.zone(),
            cautious: incremental.cautious,
            unique: matches!((&self.view.key[..], column), ([key], Some(column)) if same_name(key, column)),
            lookback: incremental.lookback.map(|lookback| match lookback {
                siltline_project::Lookback::Number(count) => Lookback::Count(count.unsigned_abs()),
                siltline_project::Lookback::Period(period) => Lookback::Time(now - period.before(now)),
            }),
        };
        let bound = match request.since {
            Some(since) => Mark::parse_since(since, rules.kind, rules.zone).and_then(|since| rules.bound_since(since)),
            None => rules.bound(position),
        };
        let arrival = match incremental.cautious {
            true => stamps.earliest_arrival(previous, &rules, request.context).map_err(unreadable)?,
            false => None,
        };
        bound.and_then(|bound| behind_arrival(bound, arrival, &rules)).map(Some).map_err(SourceError::Definition)
    }
}

impl Source for ViewSource<'_> {
    fn extract(&mut self, request: &Request<'_>) -> Result<Extraction, SourceError> {
        let Some(incremental) = self.view.incremental.as_ref().filter(|_| request.mode != Mode::Verify) else {
            return self.transform.run(None, request);
        };
        let started = request.context.clock.now().trunc_subsecs(6);
        let previous = match request.cursor {
            Some(Cursor::View(cursor)) if request.mode == Mode::Incremental => cursor.clone(),
            _ => ViewCursor::default(),
        };
        let inputs = self.inputs().map_err(unreadable)?;
        let since = self.bound(incremental, (&previous, &inputs), request, started)?;
        let commit_of = |Input { object, snapshot, .. }: &Input<'_>| {
            (
                object.name.to_string(),
                InputCommit { table_id: snapshot.table_id().to_owned(), commit: snapshot.commit() },
            )
        };
        let inputs = inputs.iter().map(commit_of).collect();

        let mut extraction = self.transform.run(since, request)?;
        extraction.replaces_table |= request.mode == Mode::Incremental && since.is_none();
        let highest = match (incremental.strategy, &incremental.column) {
            (Strategy::MaxValue, Some(column)) => {
                let present = incremental.cautious.then_some(Mark::Instant(started));
                Some(watch(&mut extraction, column, present, self.zone())?)
            }
            _ => None,
        };
        let (finish, cautious, zone) = (extraction.finish, incremental.cautious, self.zone());
        extraction.finish = Box::new(move || {
            let mut completion = finish()?;
            let position = match highest {
                None => previous.position.max(Some(Mark::Instant(started))),
                Some((highest, kind)) => {
                    let (seen, before) = (lock(&highest), Watermark::at(previous.position));
                    let before = kind.map_or_else(|| before.clone(), |kind| before.converted(kind, zone));
                    completion.warnings.extend(warnings(&seen, since.is_none()));
                    before.advance(&seen, cautious.then(|| before.caution())).position
                }
            };
            completion.cursor = Some(Cursor::View(ViewCursor { position, inputs }));
            Ok(completion)
        });
        Ok(extraction)
    }

    fn check(&mut self, request: &Request<'_>) -> Result<Checked, SourceError> {
        let checked = self.transform.check(request)?;
        if let (Some(Strategy::MaxValue), Some(column)) = (self.view.strategy(), self.view.cursor_column())
            && !checked.schema.fields().is_empty()
        {
            cursor_kind(&checked.schema, column)?;
        }
        Ok(checked)
    }
}

/// `None` for a column that has no type yet.
fn cursor_kind(schema: &arrow::datatypes::Schema, column: &str) -> Result<Option<MarkKind>, SourceError> {
    let missing =
        || SourceError::Definition(format!("the script gives no column `{column}`, which is the cursor's `column`"));
    let data_type = schema.field(find_column(schema, column).ok_or_else(missing)?).data_type();
    match MarkKind::of(data_type) {
        None if !data_type.is_null() => Err(SourceError::Definition(format!(
            "`max_value` needs a timestamp, date or integer, but `{column}` is of type {}: cast it in the script",
            type_name(data_type)
        ))),
        kind => Ok(kind),
    }
}

type Watched = (Arc<Mutex<Highest>>, Option<MarkKind>);

/// Has every batch of the extraction looked at for the highest value of `column`.
fn watch(extraction: &mut Extraction, column: &str, present: Option<Mark>, zone: Zone) -> Result<Watched, SourceError> {
    let kind = cursor_kind(&extraction.schema, column)?;
    let highest = Arc::new(Mutex::new(Highest::new(present.zip(kind).and_then(|(now, kind)| now.to(kind, zone)))));
    let watched = |stream: ChangeStream| -> ChangeStream {
        let (highest, column) = (Arc::clone(&highest), column.to_owned());
        Box::new(stream.map(move |changes| {
            let changes = changes?;
            if let Some(at) = find_column(changes.batch.schema_ref(), &column) {
                lock(&highest).watch(changes.batch.column(at))?;
            }
            Ok(changes)
        }))
    };
    extraction.streams = std::mem::take(&mut extraction.streams).into_iter().map(watched).collect();
    Ok((highest, kind))
}

fn warnings(seen: &Highest, is_full: bool) -> impl Iterator<Item = String> {
    let future =
        seen.future_value().map(|mark| format!("{mark} lies in the future, so the cursor is held to the present"));
    let nulls = (is_full && seen.nulls() > 0).then(|| {
        format!(
            "the cursor column is NULL in {} of the rows; an incremental load cannot see changes to those",
            seen.nulls()
        )
    });
    future.into_iter().chain(nulls)
}
