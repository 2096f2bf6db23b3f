//! The engine, set up for one statement.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use chrono::SubsecRound;
use datafusion::common::DFSchema;
use datafusion::execution::memory_pool::MemoryPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::optimizer::{Analyzer, AnalyzerRule};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::prelude::SessionConfig;
use datafusion::sql::sqlparser::ast::{self, TimezoneInfo};
use siltline_change::Context;
use siltline_project::Project;

use super::coercion::CommonTypes;
use super::safeguards::{CompactBeforeSorts, Interruptible};
use crate::error::Result;
use crate::join::{FollowLinks, use_links};

const FRUGAL_BATCH_ROWS: usize = 512;

#[derive(Debug, Clone)]
pub(crate) struct Session {
    pub state: SessionState,
    common_types: Arc<CommonTypes>,
}

impl Session {
    pub fn new(project: &Project, context: &Context, memory: Arc<dyn MemoryPool>) -> Result<Self> {
        let zone: Arc<str> = project.settings.timezone.name().into();
        let mut config = SessionConfig::new().with_target_partitions(context.threads);
        let options = config.options_mut();
        options.catalog.create_default_catalog_and_schema = false;
        options.sql_parser.parse_float_as_decimal = true;
        options.sql_parser.enable_ident_normalization = false;
        options.execution.time_zone = Some(zone.parse()?);
        let reserve = &mut options.execution.sort_spill_reservation_bytes;
        *reserve = (*reserve).min(context.memory_bytes / 16 / context.threads.max(1));

        let common_types = Arc::new(CommonTypes { zone });
        let mut analyzers: Vec<Arc<dyn AnalyzerRule + Send + Sync>> = vec![common_types.clone()];
        analyzers.extend(Analyzer::new().rules);
        let mut optimizers: Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> = vec![Arc::new(FollowLinks)];
        optimizers.extend(PhysicalOptimizer::new().rules);
        optimizers.push(Arc::new(CompactBeforeSorts));
        optimizers.push(Arc::new(Interruptible));
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(memory)
            .with_temp_file_path(&context.scratch)
            .with_max_temp_directory_size(u64::MAX)
            .build_arc()?;
        let mut state = SessionStateBuilder::new_with_default_features()
            .with_config(config)
            .with_runtime_env(runtime)
            .with_analyzer_rules(analyzers)
            .with_physical_optimizer_rules(optimizers)
            .build();
        let options = Arc::clone(state.config_options());
        let properties = state.execution_props_mut();
        properties.query_execution_start_time = Some(context.clock.now().trunc_subsecs(6));
        properties.config_options = Some(options);
        Ok(Self { state, common_types })
    }

    /// Trades speed for memory. Hash joins cannot spill, while sort-merge joins can; the engine
    /// plans those only for two or more partitions, and each needs room for a few batches.
    pub fn be_frugal(&mut self) {
        let config = self.state.config_mut();
        *config = config.clone().with_target_partitions(2).with_batch_size(FRUGAL_BATCH_ROWS);
        config.options_mut().optimizer.prefer_hash_join = false;
    }

    pub fn is_frugal(&self) -> bool {
        !self.state.config_options().optimizer.prefer_hash_join
    }

    fn simplifier(&self, schema: &DFSchema) -> ExprSimplifier {
        let context = SimplifyContext::builder()
            .with_schema(Arc::new(schema.clone()))
            .with_config_options(Arc::clone(self.state.config_options()))
            .with_query_execution_start_time(self.state.execution_props().query_execution_start_time);
        ExprSimplifier::new(context.build())
    }

    /// Adds the casts that make an expression's types fit.
    pub fn coerce(&self, expression: Expr, schema: &DFSchema) -> Result<Expr> {
        let expression = self.common_types.rewrite(expression, schema)?.data;
        Ok(self.simplifier(schema).coerce(expression, schema)?)
    }

    /// Folds constants, `now()` among them.
    pub fn simplify(&self, expression: Expr, schema: &DFSchema) -> Result<Expr> {
        Ok(self.simplifier(schema).simplify(expression)?)
    }

    pub fn analyze(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        Ok(self.state.analyzer().execute_and_check(plan, self.state.config_options(), |_, _| {})?)
    }

    pub fn optimize(&self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        let plan = self.state.optimize(plan)?;
        Ok(if self.is_frugal() { plan } else { use_links(plan, &self.state)? })
    }
}

/// Gives `TIMESTAMP` the precision that tables have, and with it the years 1 to 9999.
#[derive(Debug)]
pub(super) struct Microseconds {
    pub zone: Option<Arc<str>>,
}

impl TypePlanner for Microseconds {
    fn plan_type_field(&self, sql_type: &ast::DataType) -> datafusion::common::Result<Option<FieldRef>> {
        let zone = match sql_type {
            ast::DataType::Timestamp(None, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => self.zone.clone(),
            ast::DataType::Timestamp(None, _) => None,
            _ => return Ok(None),
        };
        Ok(Some(Arc::new(Field::new("", DataType::Timestamp(TimeUnit::Microsecond, zone), true))))
    }
}
