//! Keys, types and bad rows.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{DataType, Field, Int32Type, Schema};
use siltline_change::types;

use crate::fixture::{Fixture, batch, longs, pairs, texts};

fn with_value(ids: &[i64], values: ArrayRef) -> RecordBatch {
    batch([("id", longs(ids.to_vec())), ("value", values)])
}

fn guessed(ids: &[i64], values: ArrayRef) -> RecordBatch {
    let value = types::inferred(Field::new("value", values.data_type().clone(), true));
    let schema = Schema::new(vec![Field::new("id", DataType::Int64, true), value]);
    RecordBatch::try_new(Arc::new(schema), vec![longs(ids.to_vec()), values]).unwrap()
}

fn decimals(values: &[i128], digits: u8, scale: i8) -> ArrayRef {
    Arc::new(Decimal128Array::from(values.to_vec()).with_precision_and_scale(digits, scale).unwrap())
}

#[test]
fn duplicates_are_settled_before_unchanged_rows_are_dropped() {
    let fixture = Fixture::keyed();
    fixture.upsert(pairs(&[(5, "A")]));
    let files = fixture.paths("v1");
    let rows = fixture.upsert(pairs(&[(5, "B"), (5, "A")])).rows;
    assert_eq!((rows.extracted, rows.unchanged, rows.duplicates, rows.updated), (2, 1, 1, 0));
    assert_eq!(fixture.rows(), ["5,A"]);
    assert_eq!((fixture.paths("v1"), fixture.snapshot().commit()), (files, 0));
}

#[test]
fn a_new_column_changes_no_row_hash() {
    let fixture = Fixture::keyed();
    fixture.upsert(pairs(&[(1, "a"), (2, "b")]));
    let note = Arc::new(StringArray::from(vec![None, Some("x")]));
    let loaded = fixture.upsert(batch([("note", note), ("VALUE", texts(["a", "b"])), ("id", longs([1, 2]))]));
    assert_eq!((loaded.rows.unchanged, loaded.rows.updated), (1, 1));
    assert_eq!(fixture.rows(), ["1,a,", "2,b,x"]);
    assert_eq!(loaded.warnings.len(), 2, "{:?}", loaded.warnings);
}

#[test]
fn a_type_widens_only_when_it_must_and_then_opens_a_version() {
    let fixture = Fixture::keyed();
    fixture.upsert(with_value(&[1], decimals(&[150], 5, 2)));
    fixture.upsert(with_value(&[2], longs([7])));
    assert_eq!((fixture.types()[1].as_str(), fixture.snapshot().version()), ("decimal(5,2)", 1));
    let loaded = fixture.upsert(with_value(&[2, 3], longs([7, i64::MAX])));
    assert_eq!((fixture.types()[1].as_str(), fixture.snapshot().version()), ("decimal(21,2)", 2));
    assert_eq!(loaded.rows.unchanged, 1);
    assert_eq!(fixture.rows(), ["1,1.50", "2,7.00", "3,9223372036854775807.00"]);
}

#[test]
fn a_later_batch_may_be_wider_than_those_already_written() {
    let fixture = Fixture::keyed();
    let narrow =
        batch([("id", Arc::new(Int32Array::from(vec![1, 2]))), ("value", Arc::new(Date32Array::from(vec![0, 1])))]);
    let wide = with_value(&[2, 1 << 40], Arc::new(TimestampMicrosecondArray::from(vec![1, 2])));
    let rows = fixture.try_upsert(&[narrow, wide]).unwrap().rows;
    assert_eq!((rows.extracted, rows.duplicates, rows.total), (4, 1, 3));
    assert_eq!(fixture.types(), ["long", "timestamp"]);
}

#[test]
fn a_fraction_makes_a_long_a_double_unless_that_would_change_a_stored_value() {
    for (stored, widened) in [(7, "double"), (9_007_199_254_740_995, "decimal(38,19)")] {
        let fixture = Fixture::keyed();
        fixture.upsert(with_value(&[1], longs([stored])));
        fixture.upsert(with_value(&[2], Arc::new(Float64Array::from(vec![1.5]))));
        assert_eq!(fixture.types()[1], widened);
        assert!(fixture.rows()[0].starts_with(&format!("1,{stored}.0")) && fixture.rows()[1].starts_with("2,1.5"));
    }
}

#[test]
fn a_guessed_number_becomes_text_for_a_code_but_not_for_a_word() {
    let fixture = Fixture::keyed();
    fixture.upsert(guessed(&[1], longs([10115])));
    let error = fixture.try_upsert(&[with_value(&[2, 3], texts(["12", "twelve"]))]).unwrap_err().to_string();
    assert!(error.contains("row 2") && error.contains("`value`") && error.contains("twelve"), "{error}");
    fixture.upsert(with_value(&[2], texts(["08001"])));
    assert_eq!(fixture.rows(), ["1,10115", "2,08001"]);
}

#[test]
fn a_wall_clock_time_is_not_taken_for_an_instant() {
    let fixture = Fixture::keyed();
    let time = TimestampMicrosecondArray::from(vec![0]);
    fixture.upsert(with_value(&[1], Arc::new(time.clone().with_timezone("UTC"))));
    let error = fixture.try_upsert(&[with_value(&[2], Arc::new(time))]).unwrap_err();
    assert!(error.to_string().contains("timestamp_tz"), "{error}");
}

#[test]
fn a_column_of_nulls_takes_the_type_of_its_first_values() {
    let fixture = Fixture::keyed();
    fixture.upsert(with_value(&[1], Arc::new(NullArray::new(1))));
    fixture.try_upsert(&[with_value(&[2], Arc::new(NullArray::new(1))), with_value(&[3], longs([9]))]).unwrap();
    assert_eq!(fixture.types(), ["long", "long"]);
    assert_eq!(fixture.rows(), ["1,", "2,", "3,9"]);
}

#[test]
fn a_declared_type_never_widens_and_rewrites_the_table_if_all_values_fit() {
    let mut fixture = Fixture::keyed();
    fixture.upsert(pairs(&[(1, "1.5"), (2, "2.25")]));
    fixture.redefine("key = [\"id\"]\ncolumns = { value = \"decimal(3,1)\" }");
    assert!(fixture.try_upsert(&[]).unwrap_err().to_string().contains("2.25"));
    assert_eq!(fixture.paths("").iter().filter(|path| path.ends_with(".parquet")).count(), 1);
    fixture.redefine("key = [\"id\"]\ncolumns = { value = \"decimal(3,2)\" }");
    fixture.try_upsert(&[]).unwrap();
    assert_eq!(fixture.rows(), ["1,1.50", "2,2.25"]);
    assert!(fixture.try_upsert(&[with_value(&[3], longs([10]))]).unwrap_err().to_string().contains("decimal(3,2)"));
}

#[test]
fn rejected_rows_are_kept_with_their_reason_but_without_excluded_columns() {
    let fixture =
        Fixture::new("key = [\"id\"]\non_bad_row = \"reject\"\nexclude = [\"Secret\"]\ncolumns = { value = \"int\" }");
    let ids = Arc::new(Int64Array::from(vec![Some(1), None, Some(3)]));
    let rows =
        fixture.upsert(batch([("id", ids), ("value", texts(["1", "2", "many"])), ("secret", texts(["hush"; 3]))])).rows;
    assert_eq!((rows.extracted, rows.rejected, rows.inserted), (3, 2, 1));
    let content = fixture.table().storage().get(&fixture.paths("_rejected")[0]).unwrap();
    let text = std::str::from_utf8(&content).unwrap();
    assert!(text.contains("key is NULL") && text.contains("many") && !text.contains("hush"), "{text}");
    assert_eq!(fixture.rows(), ["1,1"]);
}

#[test]
fn names_that_differ_only_in_case_stay_apart_in_later_loads() {
    let fixture = Fixture::keyed();
    fixture.upsert(batch([("id", longs([1])), ("name", texts(["lower"])), ("NAME", texts(["upper"]))]));
    fixture.upsert(batch([("NAME", texts(["U"])), ("name", texts(["l"])), ("id", longs([2]))]));
    assert_eq!(fixture.rows(), ["1,lower,upper", "2,l,U"]);
    assert_eq!(fixture.snapshot().schema().field(2).name(), "NAME_2");
}

#[test]
fn nested_columns_widen_and_are_compared_by_value() {
    let fixture = Fixture::keyed();
    let narrow = || Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![Some(1), None]), None]));
    fixture.upsert(with_value(&[1, 2], narrow()));
    let wide = ListArray::from_iter_primitive::<arrow::datatypes::Int64Type, _, _>([Some(vec![Some(1 << 40)])]);
    fixture.upsert(with_value(&[3], Arc::new(wide)));
    assert_eq!(fixture.types()[1], "list<long>");
    assert_eq!(fixture.upsert(with_value(&[1, 2], narrow())).rows.unchanged, 2);
}
