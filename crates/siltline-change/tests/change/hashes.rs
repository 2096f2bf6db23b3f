//! Keys and row hashes.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray};
use siltline_change::hash;

fn texts<const N: usize>(values: [Option<&str>; N]) -> ArrayRef {
    Arc::new(StringArray::from(values.to_vec()))
}

#[test]
fn no_two_spellings_of_a_composite_key_meet() {
    let left = texts([Some("k4"), Some("k45"), Some("m|n"), Some("m"), Some(""), None, Some("")]);
    let right = texts([Some("56"), Some("6"), Some("o"), Some("n|o"), None, Some(""), Some("")]);
    assert_eq!(hash::keys(&[left, right]).into_iter().collect::<HashSet<_>>().len(), 7);
}

#[test]
fn integer_keys_keep_their_order_and_do_not_depend_on_their_width() {
    let second: ArrayRef = Arc::new(Int32Array::from(vec![Some(9), Some(-9), Some(0), None, None]));
    let narrow = hash::keys(&[Arc::new(Int32Array::from(vec![-1, 0, 0, 0, 0])), Arc::clone(&second)]);
    assert_eq!(narrow, hash::keys(&[Arc::new(Int64Array::from(vec![-1, 0, 0, 0, 0])), second]));
    assert!(narrow[..3].is_sorted() && narrow[3] == narrow[4] && narrow[2] != narrow[3]);
}

#[test]
fn a_row_hash_minds_which_column_a_value_is_in() {
    let batch = RecordBatch::try_from_iter([
        ("a", texts([Some("x"), None, Some("x"), Some("y")])),
        ("b", texts([None, Some("x"), Some("y"), Some("x")])),
    ]);
    assert_eq!(hash::rows(&batch.unwrap()).into_iter().collect::<HashSet<_>>().len(), 4);
}
