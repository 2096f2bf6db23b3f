//! From SQL text to a logical plan.

mod coercion;
mod depth;
mod memory;
pub(crate) mod names;
pub(crate) mod parse;
mod planner;
mod safeguards;
mod session;

pub(crate) use memory::memory_pool;
pub(crate) use planner::{Planned, plan_expression, plan_statement};
pub(crate) use session::Session;
