//! Decodes the binary format of COPY. The server sends each row as one message.

use siltline_change::SourceError;

use crate::sql::Result;
use crate::sql::builder::Cell;
use crate::sql::rows::Rows;

const SIGNATURE: &[u8] = b"PGCOPY\n\xff\r\n\0";
/// PostgreSQL counts from the year 2000.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

#[derive(Debug, Clone, Copy)]
pub enum Wire {
    Bool,
    Integer,
    Float,
    /// With the column's scale.
    Numeric(i32),
    Date,
    Timestamp,
    Bytes,
}

pub struct Decoder {
    wires: Vec<Wire>,
    past_header: bool,
}

impl Decoder {
    pub fn new(wires: Vec<Wire>) -> Self {
        Self { wires, past_header: false }
    }

    /// Says whether `rows` is full.
    #[inline]
    pub fn decode(&mut self, message: &[u8], rows: &mut Rows) -> Result<bool> {
        self.decode_rows(message, rows).ok_or_else(|| {
            SourceError::Unavailable("the rows do not match their description; the table may just have changed".into())
        })
    }

    fn decode_rows(&mut self, mut rest: &[u8], rows: &mut Rows) -> Option<bool> {
        if !self.past_header {
            rest = rest.strip_prefix(SIGNATURE)?.get(4..)?;
            let extension = u32::from_be_bytes(take(&mut rest)?);
            rest = rest.get(extension as usize..)?;
            self.past_header = true;
        }
        let mut full = false;
        while !rest.is_empty() {
            match i16::from_be_bytes(take(&mut rest)?) {
                -1 => break,
                count if count as usize != self.wires.len() => return None,
                _ => {}
            }
            for (index, wire) in self.wires.iter().enumerate() {
                let Ok(length) = usize::try_from(i32::from_be_bytes(take(&mut rest)?)) else {
                    rows.push(index, Cell::Null);
                    continue;
                };
                rows.push(index, cell(*wire, rest.split_off(..length)?)?);
            }
            full |= rows.end_row();
        }
        Some(full)
    }
}

#[inline(always)]
fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    let (first, later) = rest.split_first_chunk()?;
    *rest = later;
    Some(*first)
}

#[inline(always)]
fn cell(wire: Wire, value: &[u8]) -> Option<Cell<'_>> {
    Some(match (wire, value.len()) {
        (Wire::Bytes, _) => Cell::Bytes(value),
        (Wire::Bool, 1) => Cell::Bool(value[0] != 0),
        (Wire::Integer, 2) => Cell::Integer(i16::from_be_bytes(value.try_into().ok()?).into()),
        (Wire::Integer, 4) => Cell::Integer(i32::from_be_bytes(value.try_into().ok()?).into()),
        (Wire::Integer, _) => Cell::Integer(i64::from_be_bytes(value.try_into().ok()?)),
        (Wire::Float, 4) => Cell::Real(f32::from_be_bytes(value.try_into().ok()?).into()),
        (Wire::Float, _) => Cell::Real(f64::from_be_bytes(value.try_into().ok()?)),
        (Wire::Numeric(scale), _) => numeric(value, scale)?,
        (Wire::Date, _) => match i32::from_be_bytes(value.try_into().ok()?) {
            i32::MAX => Cell::Text(b"infinity"),
            i32::MIN => Cell::Text(b"-infinity"),
            days => Cell::Days(days.checked_add(EPOCH_DAYS)?),
        },
        (Wire::Timestamp, _) => match i64::from_be_bytes(value.try_into().ok()?) {
            i64::MAX => Cell::Text(b"infinity"),
            i64::MIN => Cell::Text(b"-infinity"),
            micros => micros.checked_add(EPOCH_MICROS).map_or(Cell::Text(b"after the year 294000"), Cell::Micros),
        },
        (Wire::Bool, _) => return None,
    })
}

/// A numeric is a count, the weight of the first digit, a sign, a scale, and digits in base 10,000.
/// What no decimal can hold becomes a text that fits none, and so a bad row.
#[inline]
fn numeric(mut value: &[u8], scale: i32) -> Option<Cell<'static>> {
    let [_, _, weight_high, weight_low, sign, _, _, _] = take(&mut value)?;
    let sign = match sign {
        0x00 => 1,
        0x40 => -1,
        0xC0 => return Some(Cell::Text(b"NaN")),
        _ => return Some(Cell::Text(b"Infinity")),
    };
    let weight = i16::from_be_bytes([weight_high, weight_low]).into();
    Some(magnitude(value, weight, scale).map_or(Cell::Text(b"a longer number"), |digits| Cell::Scaled(sign * digits)))
}

#[inline]
fn magnitude(digits: &[u8], weight: i32, scale: i32) -> Option<i128> {
    // The power of ten, at the column's scale, that `total` has still to be multiplied by.
    let mut exponent = 4 * (weight + 1) + scale;
    let mut total: u128 = 0;
    for digit in digits.as_chunks().0.iter().map(|pair| u32::from(u16::from_be_bytes(*pair))) {
        let kept = exponent.clamp(0, 4) as u32;
        let dropped = 10u32.pow(4 - kept);
        if digit % dropped != 0 {
            return None;
        }
        total = total.checked_mul(10u32.pow(kept).into())?.checked_add((digit / dropped).into())?;
        exponent -= 4;
    }
    if exponent > 0 && total != 0 {
        total = total.checked_mul(10u128.checked_pow(exponent as u32)?)?;
    }
    total.try_into().ok()
}
