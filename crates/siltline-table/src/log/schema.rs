//! Arrow schemas to and from Delta's JSON schema.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, Fields, Schema};
use serde_json::{Map, Value, json};
use siltline_change::types;

const PRIMITIVES: [(&str, DataType); 8] = [
    ("boolean", DataType::Boolean),
    ("integer", DataType::Int32),
    ("long", DataType::Int64),
    ("float", DataType::Float32),
    ("double", DataType::Float64),
    ("string", DataType::Utf8),
    ("binary", DataType::Binary),
    ("date", DataType::Date32),
];

/// Delta's JSON for a schema of stored types, which is also Spark's.
pub fn to_json(schema: &Schema) -> String {
    struct_json(schema.fields()).to_string()
}

fn struct_json(fields: &Fields) -> Value {
    let field_json = |field: &Field| {
        let mut metadata: Map<String, Value> =
            field.metadata().iter().map(|(key, value)| (key.clone(), json!(value))).collect();
        metadata.sort_keys();
        json!({"name": field.name(), "type": type_json(field.data_type()), "nullable": true, "metadata": metadata})
    };
    json!({"type": "struct", "fields": fields.iter().map(|field| field_json(field)).collect::<Vec<_>>()})
}

fn type_json(data_type: &DataType) -> Value {
    match data_type {
        DataType::Decimal128(digits, scale) => json!(format!("decimal({digits},{scale})")),
        DataType::Timestamp(_, None) => json!("timestamp_ntz"),
        DataType::Timestamp(_, Some(_)) => json!("timestamp"),
        DataType::Struct(fields) => struct_json(fields),
        DataType::List(item) => {
            json!({"type": "array", "elementType": type_json(item.data_type()), "containsNull": true})
        }
        DataType::Map(entry, _) => {
            let (key, value) = types::map_parts(entry).unwrap_or((&DataType::Utf8, &DataType::Utf8));
            json!({"type": "map", "keyType": type_json(key), "valueType": type_json(value), "valueContainsNull": true})
        }
        other => json!(PRIMITIVES.iter().find(|(_, known)| known == other).map_or("string", |(name, _)| name)),
    }
}

/// `None` if the schema has a type that Siltline does not store.
pub(crate) fn from_json(schema: &Value) -> Option<Schema> {
    fields_of(schema).map(Schema::new)
}

fn fields_of(json: &Value) -> Option<Fields> {
    let field_of = |field: &Value| {
        let entries = field["metadata"].as_object().into_iter().flatten();
        let metadata: HashMap<_, _> =
            entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect();
        Some(Field::new(field["name"].as_str()?, type_of(&field["type"])?, true).with_metadata(metadata))
    };
    json["fields"].as_array()?.iter().map(field_of).collect()
}

fn type_of(json: &Value) -> Option<DataType> {
    match json.as_str().or(json["type"].as_str())? {
        "struct" => fields_of(json).map(DataType::Struct),
        "array" => type_of(&json["elementType"]).map(types::list_of),
        "map" => Some(types::map_of(type_of(&json["keyType"])?, type_of(&json["valueType"])?)),
        "timestamp_ntz" => Some(types::timestamp()),
        "timestamp" => Some(types::timestamp_tz()),
        name => PRIMITIVES.iter().find(|(known, _)| *known == name).map(|(_, found)| found.clone()).or_else(|| {
            let (digits, scale) = name.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
            Some(DataType::Decimal128(digits.trim().parse().ok()?, scale.trim().parse().ok()?))
        }),
    }
}

pub(crate) fn has_zoneless_timestamp(schema: &Schema) -> bool {
    schema.flattened_fields().iter().any(|field| matches!(field.data_type(), DataType::Timestamp(_, None)))
}
