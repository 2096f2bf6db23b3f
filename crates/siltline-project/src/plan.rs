//! Load plans.

use chrono_tz::Tz;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{DefinitionError, Period, Secret};

#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub name: String,
    pub plan_type: PlanType,
    /// Only ever true for a purge.
    pub erase: bool,
    /// Targets as written, for [`crate::Project::select`]. Without `groups` in the file there is one
    /// empty group, which means everything.
    pub groups: Vec<Vec<String>>,
    pub schedule: Option<Schedule>,
    /// The plan's own, or else the project's.
    pub timezone: Tz,
    pub paused: bool,
    /// The webhook's address, or why it is not known: a missing variable fails only the call.
    pub on_failure: Option<Result<Secret, DefinitionError>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlanType {
    #[default]
    Incremental,
    Full,
    Staging,
    Purge,
    Repair,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Schedule {
    /// A pattern that `croner::Cron::from_str` accepts.
    Cron(String),
    /// Never zero.
    Every(Period),
}
