//! Chooses the common type of mixed operands where the engine's own choice would lose values.
//!
//! Left alone it compares timestamps in nanoseconds, which end in the year 2262, takes text and
//! dates for UTC, and turns a double that meets a decimal into a decimal.

use std::sync::Arc;

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::config::ConfigOptions;
use datafusion::functions::datetime::expr_fn::to_local_time;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, Operator, cast};
use datafusion::optimizer::AnalyzerRule;

#[derive(Debug)]
pub(super) struct CommonTypes {
    /// The project's time zone.
    pub zone: Arc<str>,
}

impl AnalyzerRule for CommonTypes {
    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_up_with_subqueries(|plan| {
            let schema = merge_schema(&plan.inputs());
            let names = NamePreserver::new(&plan);
            let rewrite = |expression: Expr| {
                let name = names.save(&expression);
                Ok(self.rewrite(expression, &schema)?.update_data(|expression| name.restore(expression)))
            };
            let rewritten = plan.map_expressions(|expression| match expression {
                Expr::GroupingSet(_) => expression.map_children(rewrite),
                _ => rewrite(expression),
            })?;
            rewritten.map_data(LogicalPlan::recompute_schema)
        })
        .data()
    }

    fn name(&self) -> &str {
        "common_types"
    }
}

impl CommonTypes {
    pub fn rewrite(&self, expression: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
        expression.transform_up(|mut expression| {
            let is_arithmetic = matches!(&expression, Expr::BinaryExpr(binary) if binary.op.is_numerical_operators());
            let mut operands = operands(&mut expression);
            // Operands without a type are for the engine to report.
            let types: Result<Vec<_>> = operands.iter().map(|operand| operand.get_type(schema)).collect();
            let changed = types.is_ok_and(|types| {
                floats_win(&mut operands, &types) || (!is_arithmetic && self.align_times(&mut operands, &types))
            });
            Ok(Transformed::new_transformed(expression, changed))
        })
    }

    /// Constants take the type of the column, so that its statistics still skip files.
    fn align_times(&self, operands: &mut [&mut Expr], types: &[DataType]) -> bool {
        let is_time = |data_type: &DataType| matches!(data_type, DataType::Timestamp(..) | DataType::Date32);
        let fits = |data_type: &DataType| is_time(data_type) || data_type.is_string() || data_type.is_null();
        let has_timestamp = types.iter().any(|data_type| matches!(data_type, DataType::Timestamp(..)));
        if !has_timestamp || !types.iter().all(fits) || types.iter().all(|data_type| *data_type == types[0]) {
            return false;
        }
        let leader = (0..types.len())
            .filter(|&at| is_time(&types[at]))
            .max_by_key(|&at| (operands[at].any_column_refs(), matches!(types[at], DataType::Timestamp(_, Some(_)))));
        let target_zone = match leader.map(|at| &types[at]) {
            Some(DataType::Timestamp(_, zone)) => zone.clone(),
            _ => None,
        };
        let microseconds = |zone| DataType::Timestamp(TimeUnit::Microsecond, zone);
        let (target, local) = (microseconds(target_zone.clone()), microseconds(Some(Arc::clone(&self.zone))));
        for (operand, data_type) in operands.iter_mut().zip(types).filter(|(_, data_type)| **data_type != target) {
            let value = std::mem::take(*operand);
            let is_instant = matches!(data_type, DataType::Timestamp(_, Some(_)));
            **operand = match (is_instant, &target_zone) {
                (true, None) => to_local_time(vec![cast(value, local.clone())]),
                (false, Some(_)) if *data_type == DataType::Date32 => {
                    cast(cast(cast(value, microseconds(None)), local.clone()), target.clone())
                }
                (false, Some(_)) => cast(cast(value, local.clone()), target.clone()),
                _ => cast(value, target.clone()),
            };
        }
        true
    }
}

/// The parts of an expression that have to share one type.
fn operands(expression: &mut Expr) -> Vec<&mut Expr> {
    use Operator::*;
    match expression {
        Expr::BinaryExpr(binary)
            if binary.op.is_numerical_operators()
                || matches!(binary.op, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom) =>
        {
            vec![&mut binary.left, &mut binary.right]
        }
        Expr::Between(between) => vec![&mut between.expr, &mut between.low, &mut between.high],
        Expr::InList(among) => std::iter::once(among.expr.as_mut()).chain(&mut among.list).collect(),
        Expr::Case(case) => {
            let branches = case.when_then_expr.iter_mut().map(|(_, then)| then.as_mut());
            branches.chain(case.else_expr.as_deref_mut()).collect()
        }
        Expr::ScalarFunction(call)
            if matches!(call.func.name(), "coalesce" | "nvl" | "nullif" | "greatest" | "least") =>
        {
            call.args.iter_mut().collect()
        }
        _ => Vec::new(),
    }
}

fn floats_win(operands: &mut [&mut Expr], types: &[DataType]) -> bool {
    if !types.iter().any(DataType::is_floating) || !types.iter().any(DataType::is_decimal) {
        return false;
    }
    for (operand, _) in operands.iter_mut().zip(types).filter(|(_, data_type)| data_type.is_decimal()) {
        // `ratio = 0.1` has to hold for a float that was loaded from 0.1.
        let narrow = !types.contains(&DataType::Float64) && matches!(operand, Expr::Literal(..));
        **operand = cast(std::mem::take(*operand), if narrow { DataType::Float32 } else { DataType::Float64 });
    }
    true
}
