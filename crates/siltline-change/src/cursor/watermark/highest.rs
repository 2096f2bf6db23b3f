//! Watches the cursor column of the batches that an extraction reads.

use arrow::array::{Array, ArrowPrimitiveType, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Int32Type, Int64Type, TimeUnit};
use arrow::error::ArrowError;
use chrono::{DateTime, NaiveDate, TimeDelta};

use super::{Mark, MarkKind};

/// Clocks differ a little, and rows are stamped while an extraction starts.
const CLOCK_TOLERANCE: TimeDelta = TimeDelta::minutes(1);

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Highest {
    present: Option<Mark>,
    value: Option<Mark>,
    past_value: Option<Mark>,
    nulls: u64,
}

impl Highest {
    /// `present` is the source's time, of the column's kind; `None` for integers.
    pub fn new(present: Option<Mark>) -> Self {
        Self { present, ..Self::default() }
    }

    pub fn present(&self) -> Option<Mark> {
        self.present
    }

    pub fn value(&self) -> Option<Mark> {
        self.value
    }

    /// The highest value that does not lie in the future.
    pub fn past_value(&self) -> Option<Mark> {
        self.past_value
    }

    /// The highest value, if it lies in the future.
    pub fn future_value(&self) -> Option<Mark> {
        self.value.filter(|mark| self.is_future(*mark))
    }

    pub fn nulls(&self) -> u64 {
        self.nulls
    }

    pub fn is_future(&self, mark: Mark) -> bool {
        match (mark, self.present) {
            (Mark::Date(day), Some(Mark::Date(today))) => day > today,
            (Mark::Timestamp(time), Some(Mark::Timestamp(now))) => time - now > CLOCK_TOLERANCE,
            (Mark::Instant(time), Some(Mark::Instant(now))) => time - now > CLOCK_TOLERANCE,
            _ => false,
        }
    }

    pub fn note(&mut self, mark: Mark) {
        self.value = self.value.max(Some(mark));
        if !self.is_future(mark) {
            self.past_value = self.past_value.max(Some(mark));
        }
    }

    pub fn note_nulls(&mut self, count: usize) {
        self.nulls += count as u64;
    }

    /// Takes in a column of any type that has a [`MarkKind`], or one that is all NULL.
    pub fn watch(&mut self, column: &dyn Array) -> Result<(), ArrowError> {
        self.note_nulls(column.logical_null_count());
        if column.logical_null_count() == column.len() {
            return Ok(());
        }
        match (column.data_type(), MarkKind::of(column.data_type())) {
            (DataType::Int32, _) => self.scan::<Int32Type>(column, |number| Some(Mark::Integer(number.into()))),
            (DataType::Int64, _) => self.scan::<Int64Type>(column, |number| Some(Mark::Integer(number.into()))),
            (_, Some(MarkKind::Integer)) => {
                let numbers = cast(column, &DataType::Decimal128(38, 0))?;
                self.scan::<Decimal128Type>(&numbers, |number| Some(Mark::Integer(number)));
            }
            (_, Some(MarkKind::Date)) => {
                let days = cast(column, &DataType::Date32)?;
                self.scan::<Date32Type>(&days, |days| NaiveDate::from_epoch_days(days).map(Mark::Date));
            }
            (DataType::Timestamp(unit, zone), _) => self.scan::<Int64Type>(&cast(column, &DataType::Int64)?, |ticks| {
                let time = match unit {
                    TimeUnit::Second => DateTime::from_timestamp(ticks, 0),
                    TimeUnit::Millisecond => DateTime::from_timestamp_millis(ticks),
                    TimeUnit::Microsecond => DateTime::from_timestamp_micros(ticks),
                    TimeUnit::Nanosecond => Some(DateTime::from_timestamp_nanos(ticks)),
                }?;
                Some(if zone.is_some() { Mark::Instant(time) } else { Mark::Timestamp(time.naive_utc()) })
            }),
            (other, _) => {
                let name = crate::types::type_name(other);
                return Err(ArrowError::CastError(format!("a cursor is a timestamp, date or integer, not {name}")));
            }
        }
        Ok(())
    }

    fn scan<T: ArrowPrimitiveType>(&mut self, column: &dyn Array, mark_of: impl Fn(T::Native) -> Option<Mark>) {
        let values = column.as_primitive::<T>();
        match arrow::compute::max(values).and_then(&mark_of) {
            Some(mark) if !self.is_future(mark) => self.note(mark),
            _ => values.iter().flatten().filter_map(&mark_of).for_each(|mark| self.note(mark)),
        }
    }
}
