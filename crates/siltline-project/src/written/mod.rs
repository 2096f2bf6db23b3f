//! The TOML files exactly as they are written. The comments on these fields are the descriptions
//! in the JSON Schema and in the manual's settings reference.

mod project_file;
mod schema_file;
mod values;

pub(crate) use project_file::*;
pub(crate) use schema_file::*;
pub(crate) use values::*;

/// The JSON Schema of `silt.toml`.
pub fn project_json_schema() -> serde_json::Value {
    schemars::schema_for!(ProjectFile).to_value()
}

/// The JSON Schema of a file in `schemas/`.
pub fn schema_json_schema() -> serde_json::Value {
    schemars::schema_for!(SchemaFile).to_value()
}
