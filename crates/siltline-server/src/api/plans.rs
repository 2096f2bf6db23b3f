//! `/plans`.

use serde_json::{Map, Value, json};
use siltline_jobs::plans::Summary;
use siltline_jobs::project::Plan;

use super::jobs::accepted;
use super::{take_name, taken};
use crate::accounts::Access;
use crate::http::{Call, Response};
use crate::problem::Result;
use crate::queue;

fn describe(call: &Call<'_>, plan: &Plan) -> Value {
    json!(Summary::of(plan, call.app.clock.now()))
}

pub(crate) fn list(call: &Call<'_>) -> Result<Response> {
    Ok(Response::json(json!({ "plans": Value::from_iter(call.project.plans.iter().map(|plan| describe(call, plan))) })))
}

pub(crate) fn get(call: &Call<'_>) -> Result<Response> {
    Ok(Response::json(describe(call, call.plan()?)))
}

pub(crate) fn create(call: &Call<'_>) -> Result<Response> {
    let mut settings = call.members()?;
    let name = take_name(&mut settings)?;
    if call.project.plan(&name).is_ok() {
        return Err(taken("a plan", &name));
    }
    Ok(save(call, &name, settings)?.status(201))
}

pub(crate) fn change(call: &Call<'_>) -> Result<Response> {
    save(call, &call.plan()?.name, call.members()?)
}

fn save(call: &Call<'_>, name: &str, settings: Map<String, Value>) -> Result<Response> {
    // Its `${…}` can send any of the server's variables to any address.
    if settings.contains_key("on_failure") {
        call.require(Access::Administer)?;
    }
    let project = call.app.patch_project_file(&["plans", name], &settings.into())?;
    Ok(Response::json(describe(call, project.plan(name)?)))
}

pub(crate) fn delete(call: &Call<'_>) -> Result<Response> {
    call.app.patch_project_file(&["plans", &call.plan()?.name], &Value::Null)?;
    Ok(Response::no_content())
}

pub(crate) fn run(call: &Call<'_>) -> Result<Response> {
    Ok(accepted(&queue::submit_plan(call.app, call.plan()?, &call.user()?.name)?))
}
