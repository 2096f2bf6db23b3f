//! Data purge.

mod cycle;
mod erase;
mod keep_out;
mod manual;
mod refusals;
mod rules;

use serde_json::Value;

use crate::support::Project;
use crate::support::sqlite::{BY_REVISION, execute, loaded, table};

#[track_caller]
fn purge(project: &Project, flags: &[&str]) -> Value {
    project.silt(&[&["--json", "purge"], flags].concat()).ok().object("S.t")
}

fn ids(project: &Project) -> Vec<String> {
    project.rows("select id from S.t order by id")
}
