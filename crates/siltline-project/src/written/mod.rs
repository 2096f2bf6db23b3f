//! The TOML files exactly as they are written. The comments on these fields are the descriptions
//! in the JSON Schema and in the manual's settings reference.

mod project_file;
mod schema_file;
mod values;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};

pub(crate) use project_file::*;
pub(crate) use schema_file::*;
pub(crate) use values::*;

/// The JSON Schema of `silt.toml`.
pub fn project_json_schema() -> serde_json::Value {
    json_schema::<ProjectFile>()
}

/// The JSON Schema of a file in `schemas/`.
pub fn schema_json_schema() -> serde_json::Value {
    json_schema::<SchemaFile>()
}

fn json_schema<File: JsonSchema>() -> serde_json::Value {
    // An editor would offer a default of null, which TOML does not have.
    let without_null_default = RecursiveTransform(|schema: &mut Schema| {
        if schema.get("default").is_some_and(serde_json::Value::is_null) {
            schema.remove("default");
        }
    });
    SchemaSettings::draft07()
        .with_transform(without_null_default)
        .into_generator()
        .into_root_schema_for::<File>()
        .to_value()
}
