//! A cast keeps a value or reports it.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{DataType, Int64Type};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use siltline_change::cast::{cast, value_text};
use siltline_change::types::{list_of, timestamp, timestamp_tz};

/// Each value as text; `!` for a misfit.
fn converted(values: impl Array + 'static, to: DataType) -> Vec<String> {
    let result = cast(&(Arc::new(values) as ArrayRef), &to).unwrap();
    assert_eq!(result.array.data_type(), &to);
    let show = |row| {
        if result.misfits.contains(&row) { "!".into() } else { value_text(&result.array, row).unwrap_or_default() }
    };
    (0..result.array.len()).map(show).collect()
}

fn texts(values: &[&str]) -> StringArray {
    StringArray::from_iter_values(values)
}

#[test]
fn numbers_are_never_rounded_or_wrapped() {
    assert_eq!(converted(Int64Array::from(vec![Some(1), Some(1 << 31), None]), DataType::Int32), ["1", "!", ""]);
    assert_eq!(
        converted(Int64Array::from(vec![1 << 53, (1 << 53) + 1, i64::MAX]), DataType::Float64),
        ["9007199254740992.0", "!", "!"]
    );
    assert_eq!(converted(Float64Array::from(vec![2.0, 2.5, f64::NAN]), DataType::Int64), ["2", "!", "!"]);
    assert_eq!(converted(Float64Array::from(vec![-0.0]), DataType::Int64), ["0"]);
    assert_eq!(converted(Float64Array::from(vec![0.1, 0.125, 1e3]), DataType::Decimal128(4, 2)), ["0.10", "!", "!"]);
    assert_eq!(
        converted(Float64Array::from(vec![0.1, 0.123_456_789_012, 1e300]), DataType::Float32),
        ["0.1", "!", "!"]
    );
    assert_eq!(converted(UInt64Array::from(vec![u64::MAX]), DataType::Decimal128(20, 0)), ["18446744073709551615"]);
    assert_eq!(converted(Int32Array::from(vec![0, 1, 5]), DataType::Boolean), ["false", "true", "!"]);
    let decimals =
        || Decimal128Array::from(vec![150, 155, 900_719_925_474_099_501]).with_precision_and_scale(20, 2).unwrap();
    assert_eq!(converted(decimals(), DataType::Decimal128(5, 1)), ["1.5", "!", "!"]);
    assert_eq!(converted(decimals(), DataType::Float64), ["1.5", "1.55", "!"]);
}

#[test]
fn text_is_parsed_strictly() {
    assert_eq!(
        converted(texts(&[" 12 ", "12.0", "1e2", "12.5", "", "1,2", "9223372036854775808"]), DataType::Int64),
        ["12", "12", "100", "!", "!", "!", "!"]
    );
    assert_eq!(
        converted(texts(&["-.5", "1.230", "1.234", "1e2147483647"]), DataType::Decimal128(4, 2)),
        ["-0.50", "1.23", "!", "!"]
    );
    assert_eq!(
        converted(texts(&["2024-02-29", "2024-02-29 00:00:00", "2024-02-29 01:00:00", "2023-02-29"]), DataType::Date32),
        ["2024-02-29", "2024-02-29", "!", "!"]
    );
    let times = ["2024-01-01 10:00:00", "2024-01-01T10:00:00+02:00"];
    assert_eq!(converted(texts(&times), timestamp()), ["2024-01-01T10:00:00", "!"]);
    assert_eq!(converted(texts(&times), timestamp_tz()), ["2024-01-01T10:00:00Z", "2024-01-01T08:00:00Z"]);
}

#[test]
fn times_keep_their_instant_and_say_when_they_lose_digits() {
    let berlin = TimestampSecondArray::from(vec![0]).with_timezone("Europe/Berlin");
    assert_eq!(converted(berlin, timestamp_tz()), ["1970-01-01T00:00:00Z"]);
    assert_eq!(converted(TimestampSecondArray::from(vec![86_400, 1]), DataType::Date32), ["1970-01-02", "!"]);
    assert_eq!(converted(Int64Array::from(vec![1]), timestamp()), ["!"]);
    let result = cast(&(Arc::new(TimestampNanosecondArray::from(vec![-1, 1000])) as ArrayRef), &timestamp()).unwrap();
    assert_eq!(
        (result.cut_to_microseconds, value_text(&result.array, 0).unwrap().as_str()),
        (1, "1969-12-31T23:59:59.999999")
    );
}

#[test]
fn a_misfit_inside_a_list_is_its_rows() {
    let lists = || {
        ListArray::from_iter_primitive::<Int64Type, _, _>([
            Some(vec![Some(1 << 40)]),
            Some(vec![]),
            Some(vec![Some(1), Some(1 << 40)]),
            None,
        ])
    };
    assert_eq!(converted(lists().slice(1, 3), list_of(DataType::Int32)), ["[]", "!", ""]);
    assert_eq!(converted(lists().slice(1, 3), DataType::Utf8), ["[]", "[1,1099511627776]", ""]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_fits_comes_back_the_same(digits in any::<i64>(), shift in 0..64_u32, scale in 0..10_i8, target in 0..6_usize) {
        let from = DataType::Decimal128(30, scale);
        let source: ArrayRef = Arc::new(Decimal128Array::from(vec![i128::from(digits >> shift)]).with_data_type(from.clone()));
        let targets = [DataType::Int32, DataType::Int64, DataType::Float32, DataType::Float64, DataType::Decimal128(12, 3), DataType::Utf8];
        let there = cast(&source, &targets[target]).unwrap();
        if there.misfits.is_empty() {
            prop_assert_eq!(&cast(&there.array, &from).unwrap().array, &source);
        }
    }

    #[test]
    fn no_text_makes_a_cast_fail(text in "[-+ .:0-9eETZé]{0,30}") {
        for to in [DataType::Int64, DataType::Float64, DataType::Decimal128(38, 10), DataType::Date32, timestamp(), timestamp_tz()] {
            let result = cast(&(Arc::new(texts(&[&text])) as ArrayRef), &to).unwrap();
            prop_assert_eq!(result.array.null_count(), result.misfits.len());
        }
    }
}
