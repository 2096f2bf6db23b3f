//! The OpenAPI document: the route table, with the shapes of `shapes.json`.

use serde_json::{Value, json};

use crate::http::routes::{ROUTES, Route};
use crate::http::{Call, Response};
use crate::problem::Result;

const ROOT: &str = "/api/v1";

fn content(description: &str, shape: &str) -> Value {
    let mut described = json!({ "description": description });
    if !shape.is_empty() {
        described["content"]["application/json"]["schema"]["$ref"] = format!("#/components/schemas/{shape}").into();
    }
    described
}

fn operation(route: &Route, path: &str) -> Value {
    let parameter = |name: &str, place: &str| {
        let kind = match name {
            "id" | "limit" | "before" => "integer",
            "force" => "boolean",
            _ => "string",
        };
        json!({ "name": name, "in": place, "required": place == "path", "schema": { "type": kind } })
    };
    let in_path = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let options = route.options.iter().map(|name| parameter(name, "query"));
    let id = route.method.to_lowercase() + &path.replace(['/', '.'], "_").replace(['{', '}'], "");
    let mut operation = json!({
        "operationId": id,
        "summary": route.summary,
        "description": format!("Roles: {}.", route.access.roles().join(", ")),
        "parameters": Value::from_iter(in_path.map(|name| parameter(name, "path")).chain(options)),
    });
    operation["responses"][route.gives.0.to_string()] = content("Done", route.gives.1);
    operation["responses"]["default"] = content("Refused or failed", "Error");
    if !route.takes.is_empty() {
        operation["requestBody"] = content(route.summary, route.takes);
        operation["requestBody"]["required"] = true.into();
    }
    operation
}

pub(crate) fn document(_call: &Call<'_>) -> Result<Response> {
    let mut document = json!({
        "openapi": "3.1.0",
        "info": { "title": "Siltline", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "token": [] }],
        "paths": {},
        "components": { "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } },
    });
    document["components"]["schemas"] = serde_json::from_str(include_str!("shapes.json"))?;
    for route in ROUTES {
        if let Some(path) = route.path.strip_prefix(ROOT) {
            document["paths"][route.path][route.method.to_lowercase()] = operation(route, path);
        }
    }
    Ok(Response::json(document))
}
