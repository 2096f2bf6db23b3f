//! A running query, as a blocking stream of batches.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::execute_stream;
use futures::StreamExt;
use siltline_change::{Cancel, Context};

use crate::QueryOptions;
use crate::error::{QueryError, Result};
use crate::sql::{Planned, Session};

/// How soon a query that is waiting for rows notices that it should stop.
const PATIENCE: Duration = Duration::from_millis(20);

/// The result of a query. Dropping it stops the query.
pub struct Rows {
    schema: SchemaRef,
    /// `None` once the query has ended, in whatever way.
    stream: Option<SendableRecordBatchStream>,
    session: Session,
    planned: Planned,
    has_given_rows: bool,
    context: Context,
    cancel: Cancel,
    timeout: Option<Duration>,
    started: Instant,
}

impl Rows {
    pub(crate) fn start(session: Session, planned: Planned, context: &Context, options: &QueryOptions) -> Result<Self> {
        let started = Instant::now();
        // The engine makes only the last folder of the path. If this fails, so will a spill, and say why.
        if let Some(parent) = context.scratch.parent() {
            std::fs::create_dir_all(parent).ok();
        }
        let stream = execute(&session, &planned, context)?;
        Ok(Self {
            schema: result_schema(&planned.names, stream.schema().fields()),
            stream: Some(stream),
            session,
            planned,
            has_given_rows: false,
            context: context.clone(),
            cancel: options.cancel.clone(),
            timeout: options.timeout,
            started,
        })
    }

    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    pub(crate) fn is_frugal(&self) -> bool {
        self.session.is_frugal()
    }

    fn advance(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(stream) = &mut self.stream {
            if self.cancel.is_cancelled() || self.context.cancel.is_cancelled() {
                return Err(QueryError::Cancelled);
            }
            if let Some(timeout) = self.timeout.filter(|timeout| self.started.elapsed() > *timeout) {
                return Err(QueryError::TimedOut(timeout));
            }
            let waited = self.context.runtime.block_on(async { tokio::time::timeout(PATIENCE, stream.next()).await });
            let Ok(next) = waited else { continue };
            match next.transpose().map_err(QueryError::from) {
                Ok(None) => break,
                Ok(Some(batch)) if batch.num_rows() == 0 => {}
                Ok(Some(batch)) => {
                    self.has_given_rows = true;
                    return with_types(&batch, &self.schema).map(Some);
                }
                Err(QueryError::OutOfMemory) if !self.has_given_rows && !self.session.is_frugal() => {
                    self.stream = None;
                    // Tasks that were told to stop give their memory back a moment later.
                    std::thread::sleep(5 * PATIENCE);
                    self.session.be_frugal();
                    self.stream = Some(execute(&self.session, &self.planned, &self.context)?);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }
}

impl Iterator for Rows {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.advance();
        if !matches!(next, Ok(Some(_))) {
            self.stream = None;
        }
        next.transpose()
    }
}

fn execute(session: &Session, planned: &Planned, context: &Context) -> Result<SendableRecordBatchStream> {
    let (plan, state) = (session.optimize(&planned.plan)?, &session.state);
    context.runtime.block_on(async {
        let plan = state.query_planner().create_physical_plan(&plan, state).await?;
        Ok(execute_stream(plan, state.task_ctx())?)
    })
}

pub(crate) fn result_schema(names: &[String], fields: &Fields) -> SchemaRef {
    let fields = names.iter().zip(fields).map(|(name, field)| Field::new(name, plain(field.data_type()), true));
    Arc::new(Schema::new(fields.collect::<Fields>()))
}

/// The type without the layouts that only the engine uses.
pub(crate) fn plain(data_type: &DataType) -> DataType {
    let inner = |field: &FieldRef| Arc::new(field.as_ref().clone().with_data_type(plain(field.data_type())));
    match data_type {
        DataType::Utf8View | DataType::LargeUtf8 => DataType::Utf8,
        DataType::BinaryView | DataType::LargeBinary => DataType::Binary,
        DataType::Dictionary(_, values) => plain(values),
        DataType::List(item) => DataType::List(inner(item)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(inner).collect()),
        DataType::Map(entry, sorted) => DataType::Map(inner(entry), *sorted),
        other => other.clone(),
    }
}

/// The batch's columns, by position, under the names and types of `schema`.
pub(crate) fn with_types(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let columns = batch.columns().iter().zip(schema.fields());
    let columns = columns.map(|(column, field)| cast_with_options(column, field.data_type(), &strict));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns.collect::<Result<_, _>>()?, &options)?)
}
