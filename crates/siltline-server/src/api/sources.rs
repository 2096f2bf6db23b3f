//! `/sources`. Addresses and options can be written, and are never read back in full.

use serde_json::{Value, json};
use siltline_jobs::project::SourceDefinition;

use super::{take_name, taken};
use crate::http::{Call, Response};
use crate::problem::Result;

fn describe(source: &SourceDefinition) -> Value {
    let options = source.connection().into_iter().flat_map(|connection| connection.options.keys());
    json!({
        "name": source.name, "kind": source.kind(), "url": source.shown_url, "option_names": Vec::from_iter(options),
        "timezone": source.timezone.map(|zone| zone.name()), "max_connections": source.max_connections,
    })
}

pub(crate) fn list(call: &Call<'_>) -> Result<Response> {
    Ok(Response::json(json!({ "sources": Value::from_iter(call.project.sources.iter().map(describe)) })))
}

pub(crate) fn create(call: &Call<'_>) -> Result<Response> {
    let mut settings = call.members()?;
    let name = take_name(&mut settings)?;
    if call.project.source(&name).is_ok() {
        return Err(taken("a source", &name));
    }
    Ok(save(call, &name, &settings.into())?.status(201))
}

pub(crate) fn change(call: &Call<'_>) -> Result<Response> {
    save(call, &call.source()?.name, &call.members()?.into())
}

fn save(call: &Call<'_>, name: &str, patch: &Value) -> Result<Response> {
    let project = call.app.patch_project_file(&["sources", name], patch)?;
    Ok(Response::json(describe(project.source(name)?)))
}

pub(crate) fn delete(call: &Call<'_>) -> Result<Response> {
    call.app.patch_project_file(&["sources", &call.source()?.name], &Value::Null)?;
    Ok(Response::no_content())
}

pub(crate) fn test(call: &Call<'_>) -> Result<Response> {
    let outcome = call.app.engine.test_source(&call.source()?.name);
    Ok(Response::json(json!({ "ok": outcome.is_ok(), "message": outcome.unwrap_or_else(|error| error.to_string()) })))
}
