//! A project's objects, as SQL sees them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, cast};
use siltline_change::{Cancel, Context};
use siltline_project::{Object, ObjectName, Project};
use siltline_table::{Storage, Table};

use crate::error::{QueryError, Result};
use crate::model::{Audience, Node, Reading};
use crate::rows::{plain, result_schema};
use crate::sql::{Planned, parse, plan_statement};
use crate::{Cache, Rows};

/// PostgreSQL's limit.
const MOST_PARAMETERS: usize = 65_535;

#[derive(Debug, Clone, Default)]
pub struct QueryOptions {
    /// The values of `$1`, `$2`…, as arrays of one row. Text is read as the type that its place needs.
    pub parameters: Vec<ArrayRef>,
    pub cancel: Cancel,
    pub timeout: Option<Duration>,
}

#[derive(Debug, Clone)]
pub struct Description {
    pub schema: SchemaRef,
    /// The types of `$1`, `$2`…, where the statement tells them.
    pub parameters: Vec<Option<DataType>>,
}

/// Cheap to make and to clone. Each statement opens the tables that it names, once each.
#[derive(Clone)]
pub struct Catalog {
    pub(crate) project: Arc<Project>,
    pub(crate) storage: Storage,
    pub(crate) context: Context,
    pub(crate) cache: Option<Cache>,
}

impl Catalog {
    pub fn new(project: Arc<Project>, storage: Storage, context: Context) -> Self {
        Self { project, storage, context, cache: None }
    }

    /// Serves `optimized` objects from `cache`, and shares `memory` with the other queries that use it.
    pub fn with_cache(self, cache: Cache) -> Self {
        Self { cache: Some(cache), ..self }
    }

    pub(crate) fn table(&self, name: &ObjectName) -> Table {
        Table::new(&self.storage, &name.schema, &name.object, &self.context)
    }

    /// Runs one read-only statement.
    pub fn query(&self, sql: &str, options: &QueryOptions) -> Result<Rows> {
        let reading = Reading::new(self, Audience::Queries)?;
        let Planned { plan, names } = plan_statement(&reading, parse::statement(sql)?, None)?;
        let plan = bind(plan, &options.parameters)?;
        Rows::start(reading.session, Planned { plan, names }, &self.context, options)
    }

    /// Plans a statement without running it.
    pub fn describe(&self, sql: &str) -> Result<Description> {
        let reading = Reading::new(self, Audience::Queries)?;
        let Planned { plan, names } = plan_statement(&reading, parse::statement(sql)?, None)?;
        let parameters = parameter_types(&plan)?;
        let null = |wanted: &Option<DataType>| ScalarValue::try_from(wanted.as_ref().unwrap_or(&DataType::Utf8));
        let nulls = parameters.iter().map(null).collect::<Result<Vec<_>, _>>()?;
        let plan = match reading.session.analyze(plan.clone().with_param_values(nulls)?) {
            Err(_) if parameters.contains(&None) => plan,
            analyzed => analyzed?,
        };
        Ok(Description { schema: result_schema(&names, plan.schema().fields()), parameters })
    }

    /// An object's data columns and formulas; `None` if it has never been loaded.
    pub fn columns(&self, object: &Object) -> Result<Option<SchemaRef>> {
        let reading = Reading::new(self, Audience::Queries)?;
        if reading.open(object)?.is_none() {
            return Ok(None);
        }
        let planned = whole(reading.object_plan(object)?)?;
        Ok(Some(result_schema(&planned.names, planned.plan.schema().fields())))
    }

    /// Fails if a formula, the load filter or a join does not fit an object that has these columns.
    pub fn check(&self, object: &Object, columns: &SchemaRef) -> Result<()> {
        let reading = Reading::new(self, Audience::Queries)?;
        Node::new(&self.project, &reading.session, Some(&reading), object, columns).check()
    }

    /// An object as views see it: data columns and formulas of every stored row.
    pub fn stored_rows(&self, object: &Object) -> Result<Rows> {
        let reading = Reading::new(self, Audience::Views)?;
        let planned = whole(reading.object_plan(object)?)?;
        Rows::start(reading.session, planned, &self.context, &QueryOptions::default())
    }

    /// Brings the cache up to date with every `optimized` object, and lets go of all else.
    pub fn warm(&self) -> Result<()> {
        let Some(cache) = &self.cache else { return Ok(()) };
        let reading = Reading::new(self, Audience::Queries)?;
        cache.retain(|name| self.project.get(name).is_some_and(|object| object.optimized));
        let warm = |object| reading.open(object)?.map_or(Ok(()), |stored| cache.refresh(&stored));
        let outcomes: Vec<_> = self.project.objects().filter(|object| object.optimized).map(warm).collect();
        outcomes.into_iter().collect()
    }
}

/// A column that has no type yet is text, as it is stored.
fn whole(plan: LogicalPlan) -> Result<Planned> {
    let typed = plan.schema().iter().map(|(qualifier, field)| {
        let column = Expr::Column((qualifier, field).into());
        if field.data_type().is_null() { cast(column, DataType::Utf8).alias(field.name()) } else { column }
    });
    let plan = LogicalPlanBuilder::new(plan.clone()).project(typed)?.build()?;
    Ok(Planned { names: plan.schema().fields().iter().map(|field| field.name().clone()).collect(), plan })
}

fn parameter_types(plan: &LogicalPlan) -> Result<Vec<Option<DataType>>> {
    let (mut types, lists) = (Vec::new(), list_parameters(plan)?);
    for (name, data_type) in plan.get_parameter_types()? {
        let number = name.strip_prefix('$').and_then(|number| number.parse().ok());
        let Some(number) = number.filter(|number| (1..=MOST_PARAMETERS).contains(number)) else {
            return Err(QueryError::Invalid(format!("`{name}` is not a parameter: they are written $1, $2…")));
        };
        types.resize(types.len().max(number), None);
        types[number - 1] = data_type.as_ref().or(lists.get(&name)).map(plain);
    }
    Ok(types)
}

/// The engine infers no type for the `$1` of `name = ANY($1)`.
fn list_parameters(plan: &LogicalPlan) -> Result<HashMap<String, DataType>> {
    let mut lists = HashMap::new();
    plan.apply_with_subqueries(|node| {
        let mut note = |expression: &Expr| {
            if let Expr::ScalarFunction(call) = expression
                && let ("array_has", [Expr::Placeholder(list), item]) = (call.name(), &call.args[..])
                && let Some(item_type) = node.inputs().iter().find_map(|input| item.get_type(input.schema()).ok())
            {
                lists.insert(list.id.clone(), DataType::new_list(plain(&item_type), true));
            }
            Ok(TreeNodeRecursion::Continue)
        };
        node.apply_expressions(|expression| expression.apply(&mut note))
    })?;
    Ok(lists)
}

fn bind(plan: LogicalPlan, values: &[ArrayRef]) -> Result<LogicalPlan> {
    let types = parameter_types(&plan)?;
    if types.len() > values.len() {
        return Err(QueryError::Invalid(format!("no value was given for ${}", values.len() + 1)));
    }
    if types.is_empty() {
        return Ok(plan);
    }
    let value = |(at, (wanted, given)): (usize, (&Option<DataType>, &ArrayRef))| {
        let unfit = |reason: String| QueryError::Invalid(format!("parameter ${}: {reason}", at + 1));
        if given.len() != 1 {
            return Err(unfit("it must be one value".into()));
        }
        let value = ScalarValue::try_from_array(given, 0)?;
        // Other values keep their type: 2.5 must not become 2 because it is compared with an integer.
        match wanted.as_ref().filter(|_| value.is_null() || given.data_type().is_string()) {
            Some(wanted) => value.cast_to(wanted).map_err(|error| unfit(QueryError::from(error).to_string())),
            None => Ok(value),
        }
    };
    Ok(plan.with_param_values(types.iter().zip(values).enumerate().map(value).collect::<Result<Vec<_>>>()?)?)
}
