//! From SQL text to a logical plan.

mod coercion;
pub(crate) mod names;
pub(crate) mod parse;
mod planner;
mod session;

pub(crate) use planner::{Planned, plan_expression, plan_statement};
pub(crate) use session::{Session, memory_pool};
