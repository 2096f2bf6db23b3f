//! Reads the values that clients bind to `$1`, `$2`… into Arrow arrays of one row.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Float32Array, Float64Array, Int16Array, Int32Array, Int64Array,
    IntervalMonthDayNanoArray, ListArray, StringArray, new_empty_array, new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::concat;
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, IntervalMonthDayNano};
use bytes::Buf;

use super::numeric;
use super::types::{EPOCH_DAYS, EPOCH_MICROS, PgType, Scalar};
use super::values::strict_cast;

/// Gives nothing if the bytes are not a value of that type.
pub(super) fn decode(pg_type: PgType, value: Option<&[u8]>, binary: bool) -> Option<ArrayRef> {
    let scalar = pg_type.scalar;
    let values = match (value, pg_type.is_array, binary) {
        (None, ..) if scalar == Scalar::Numeric => return Some(new_null_array(&DataType::Null, 1)),
        (None, ..) => return Some(new_null_array(&pg_type.arrow_type(), 1)),
        (Some(bytes), false, false) => from_text(scalar, str::from_utf8(bytes).ok()?)?,
        (Some(bytes), false, true) => from_binary(scalar, bytes)?,
        (Some(bytes), true, false) => {
            let items = array_items(str::from_utf8(bytes).ok()?)?;
            let decoded = items.iter().map(|item| item.as_ref().map_or(null(scalar), |text| from_text(scalar, text)));
            joined(scalar, &decoded.collect::<Option<Vec<_>>>()?)?
        }
        (Some(bytes), true, true) => joined(scalar, &binary_items(scalar, bytes)?)?,
    };
    let values = if scalar == Scalar::Numeric { as_decimals(&values)? } else { values };
    if !pg_type.is_array {
        return Some(values);
    }
    let item = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    Some(Arc::new(ListArray::try_new(item, OffsetBuffer::from_lengths([values.len()]), values, None).ok()?))
}

fn null(scalar: Scalar) -> Option<ArrayRef> {
    Some(new_null_array(&scalar.arrow_type(), 1))
}

fn joined(scalar: Scalar, items: &[ArrayRef]) -> Option<ArrayRef> {
    if items.is_empty() {
        return Some(new_empty_array(&scalar.arrow_type()));
    }
    concat(&items.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>()).ok()
}

/// Picks a scale at which no digit is lost.
fn as_decimals(texts: &ArrayRef) -> Option<ArrayRef> {
    let mut scale = 0;
    for text in texts.as_any().downcast_ref::<StringArray>()?.iter().flatten() {
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let fraction_digits = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        scale = scale.max((fraction_digits as i64).checked_sub(exponent.parse().ok()?)?);
    }
    strict_cast(texts, &DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale.try_into().ok()?)).ok()
}

fn from_text(scalar: Scalar, text: &str) -> Option<ArrayRef> {
    if let (Scalar::Bytea, Some(hex)) = (scalar, text.strip_prefix("\\x")) {
        let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok());
        return from_binary(scalar, &bytes.collect::<Option<Vec<u8>>>()?);
    }
    let text = if scalar == Scalar::Interval { in_units(text) } else { text.to_owned() };
    strict_cast(&StringArray::from(vec![text]), &scalar.arrow_type()).ok()
}

/// Spells out the clock of an interval such as `1 day -02:00:05.5`, which Arrow does not read.
fn in_units(interval: &str) -> String {
    let spell = |word: &str| {
        if !word.contains(':') {
            return word.to_owned();
        }
        let (sign, clock) = word.strip_prefix('-').map_or(("", word), |clock| ("-", clock));
        let parts = clock.trim_start_matches('+').splitn(3, ':').zip(["hours", "minutes", "seconds"]);
        parts.map(|(count, unit)| format!("{sign}{count} {unit}")).collect::<Vec<_>>().join(" ")
    };
    interval.split_whitespace().map(spell).collect::<Vec<_>>().join(" ")
}

fn from_binary(scalar: Scalar, mut bytes: &[u8]) -> Option<ArrayRef> {
    if usize::try_from(scalar.facts().size).is_ok_and(|size| size != bytes.len()) {
        return None;
    }
    let plain: ArrayRef = match scalar {
        Scalar::Bool => Arc::new(BooleanArray::from(vec![bytes.get_u8() != 0])),
        Scalar::Int2 => Arc::new(Int16Array::from(vec![bytes.get_i16()])),
        Scalar::Int4 => Arc::new(Int32Array::from(vec![bytes.get_i32()])),
        Scalar::Int8 | Scalar::Time => Arc::new(Int64Array::from(vec![bytes.get_i64()])),
        Scalar::Float4 => Arc::new(Float32Array::from(vec![bytes.get_f32()])),
        Scalar::Float8 => Arc::new(Float64Array::from(vec![bytes.get_f64()])),
        Scalar::Numeric => Arc::new(StringArray::from(vec![numeric::decode(bytes)?.as_str()])),
        Scalar::Text | Scalar::Json => Arc::new(StringArray::from(vec![str::from_utf8(bytes).ok()?])),
        Scalar::Bytea => Arc::new(BinaryArray::from(vec![bytes])),
        Scalar::Date => Arc::new(Int32Array::from(vec![bytes.get_i32().checked_add(EPOCH_DAYS)?])),
        Scalar::Timestamp | Scalar::TimestampTz => {
            Arc::new(Int64Array::from(vec![bytes.get_i64().checked_add(EPOCH_MICROS)?]))
        }
        Scalar::Interval => {
            let (nanoseconds, days, months) = (bytes.get_i64().checked_mul(1_000)?, bytes.get_i32(), bytes.get_i32());
            Arc::new(IntervalMonthDayNanoArray::from(vec![IntervalMonthDayNano { months, days, nanoseconds }]))
        }
    };
    strict_cast(&plain, &scalar.arrow_type()).ok()
}

fn binary_items(scalar: Scalar, mut bytes: &[u8]) -> Option<Vec<ArrayRef>> {
    let dimensions = bytes.try_get_i32().ok()?;
    // A flag for NULLs and the item type; then, for each dimension, a length and a first index.
    bytes = match dimensions {
        0 => bytes.get(8..)?,
        1 => bytes.get(16..)?,
        _ => return None,
    };
    let mut items = Vec::new();
    while !bytes.is_empty() {
        items.push(match usize::try_from(bytes.try_get_i32().ok()?) {
            Ok(length) => from_binary(scalar, bytes.split_off(..length)?)?,
            Err(_) => null(scalar)?,
        });
    }
    Some(items)
}

/// The items of an array of one dimension, such as `{1,"two words",NULL}`.
pub(super) fn array_items(text: &str) -> Option<Vec<Option<String>>> {
    let inner = text.trim().strip_prefix('{')?.strip_suffix('}')?.trim();
    let (mut items, mut item) = (Vec::new(), String::new());
    let (mut in_quotes, mut was_quoted) = (false, false);
    let mut characters = inner.chars().chain((!inner.is_empty()).then_some(','));
    while let Some(character) = characters.next() {
        match character {
            '\\' => item.push(characters.next()?),
            '"' => (in_quotes, was_quoted) = (!in_quotes, true),
            _ if in_quotes => item.push(character),
            '{' => return None,
            ',' => {
                let item = std::mem::take(&mut item);
                let bare = || (!item.trim().eq_ignore_ascii_case("null")).then(|| item.trim().to_owned());
                items.push(if std::mem::take(&mut was_quoted) { Some(item.clone()) } else { bare() });
            }
            ' ' if item.is_empty() || was_quoted => {}
            _ => item.push(character),
        }
    }
    (!in_quotes && item.is_empty()).then_some(items)
}
