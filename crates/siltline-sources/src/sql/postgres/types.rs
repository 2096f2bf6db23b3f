//! PostgreSQL's types. The server resolves a domain to its base type.

use arrow::datatypes::DataType;
use siltline_change::types::{timestamp, timestamp_tz};
use tokio_postgres::types::{Kind, Type};

use super::copy::Wire;
use crate::sql::connection::Column;

pub fn column(described: &tokio_postgres::Column) -> Column {
    let (name, source_type) = (described.name(), type_name(described.type_(), described.type_modifier()));
    let data_type = match *described.type_() {
        Type::BOOL => DataType::Boolean,
        Type::INT2 | Type::INT4 => DataType::Int32,
        Type::INT8 | Type::OID => DataType::Int64,
        Type::FLOAT4 => DataType::Float32,
        Type::FLOAT8 => DataType::Float64,
        Type::NUMERIC => return Column::number(name, numeric_size(described.type_modifier()), source_type),
        Type::MONEY => DataType::Decimal128(19, 2),
        Type::BYTEA => DataType::Binary,
        Type::DATE => DataType::Date32,
        Type::TIMESTAMP => timestamp(),
        Type::TIMESTAMPTZ => timestamp_tz(),
        // Also arrays, which may have any number of dimensions and any bounds.
        _ => DataType::Utf8,
    };
    Column::new(name, data_type, source_type)
}

/// A query that gives `sql`'s columns in forms that the decoder knows, and those forms.
pub fn selection(sql: &str, columns: &[Column]) -> (String, Vec<Wire>) {
    let (mut names, mut expressions, mut wires) = (Vec::new(), Vec::new(), Vec::new());
    for (index, column) in columns.iter().enumerate() {
        let name = format!("c{index}");
        expressions.push(match (column.source_type.as_str(), &column.data_type) {
            ("text" | "varchar" | "bpchar" | "name" | "json" | "enum", _) => name.clone(),
            ("money", DataType::Utf8) => format!("{name}::numeric::text"),
            ("money", _) => format!("{name}::numeric"),
            // The cast would add `/32` to a host's address.
            ("inet", _) => format!("abbrev({name})"),
            (_, DataType::Utf8) => format!("{name}::text"),
            ("oid", _) => format!("{name}::int8"),
            _ => name.clone(),
        });
        wires.push(match column.data_type {
            DataType::Boolean => Wire::Bool,
            DataType::Int32 | DataType::Int64 => Wire::Integer,
            DataType::Float32 | DataType::Float64 => Wire::Float,
            DataType::Decimal128(_, scale) => Wire::Numeric(scale.into()),
            DataType::Date32 => Wire::Date,
            DataType::Timestamp(..) => Wire::Timestamp,
            _ => Wire::Bytes,
        });
        names.push(name);
    }
    (format!("SELECT {} FROM ({sql}) q ({})", expressions.join(", "), names.join(", ")), wires)
}

/// Precision and scale. The scale has eleven bits and may be negative.
fn numeric_size(modifier: i32) -> Option<(i64, i64)> {
    let packed = i64::from(modifier) - 4;
    (packed >= 0).then_some((packed >> 16, ((packed & 0x7ff) ^ 0x400) - 0x400))
}

fn type_name(described: &Type, modifier: i32) -> String {
    let name = described.name();
    match (described.kind(), described) {
        (Kind::Array(element), _) => format!("{}[]", type_name(element, modifier)),
        (Kind::Domain(base), _) => type_name(base, modifier),
        (Kind::Enum(_), _) => "enum".to_owned(),
        (_, &Type::NUMERIC) => numeric_size(modifier).map_or(name.to_owned(), |(p, s)| format!("{name}({p},{s})")),
        (_, &Type::TIMESTAMP | &Type::TIMESTAMPTZ | &Type::TIME | &Type::TIMETZ | &Type::BIT) if modifier >= 0 => {
            format!("{name}({modifier})")
        }
        _ => name.to_owned(),
    }
}
