//! Detection and parsing of text, on generated files.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;

fn field(value: &str, delimiter: &str, quote_all: bool) -> String {
    let needs_quotes = quote_all || value.contains(delimiter) || value.contains(['"', '\r', '\n']);
    if needs_quotes { format!("\"{}\"", value.replace('"', "\"\"")) } else { value.to_owned() }
}

/// Text that nothing could take for a number, with all that troubles a parser.
const TEXT: &str = "[g-mé表][g-m,;|\t\"'\\\\ \r\n]{0,90}";

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_dialect_is_detected_and_gives_back_the_values(
        table in (1..5_usize).prop_flat_map(|width| vec(vec(TEXT, width), 0..12)),
        delimiter in select(vec![",", ";", "\t", "|"]),
        line_end in select(vec!["\n", "\r\n", "\r"]),
        preamble in select(vec!["", "\u{feff}", "\n\n", "# made today\n"]),
        quote_all: bool,
        is_ended: bool,
    ) {
        let header = (0..=table.first().map_or(1, Vec::len)).map(|at| format!("c{at}")).collect();
        let rows: Vec<Vec<String>> = table.into_iter().enumerate().map(|(id, row)| [vec![id.to_string()], row].concat()).collect();
        let line = |row: &Vec<String>| row.iter().map(|it| field(it, delimiter, quote_all)).collect::<Vec<_>>().join(delimiter);
        let lines: Vec<_> = [&header].into_iter().chain(&rows).map(line).collect();
        let mut feed = Feed::new("a.csv", "");
        feed.write("a.csv", format!("{preamble}{}{}", lines.join(line_end), if is_ended { line_end } else { "" }));
        let read = feed.read().unwrap();
        prop_assert_eq!(read.bad_rows, []);
        prop_assert_eq!(read.rows, rows.into_iter().map(|row| row.into_iter().map(Some).collect()).collect::<Vec<Row>>());
    }

    #[test]
    fn a_guessed_type_keeps_every_digit(values in vec("-?(0|[1-9][0-9]{0,24})(\\.[0-9]{0,18}[1-9])?", 1..5)) {
        let mut feed = Feed::new("a.csv", "");
        feed.write("a.csv", format!("v\n{}\n", values.join("\n")));
        let digits = |text: &str| text.split(['e', 'E']).next().unwrap().replace(['.', '-'], "").trim_matches('0').to_owned();
        let rows = feed.read().unwrap().rows;
        prop_assert_eq!(rows.len(), values.len());
        for (row, written) in rows.iter().zip(&values) {
            let read = row[0].as_ref().unwrap();
            prop_assert_eq!((digits(read), read.parse::<f64>()), (digits(written), written.parse::<f64>()));
        }
    }

    #[test]
    fn no_content_causes_a_panic(
        name in select(vec!["a.csv", "a.json", "a.jsonl", "a.xlsx", "a.parquet", "a.avro"]),
        start in select(vec![&b""[..], b"a,b\n", b"a;b\n1;", b"{\"a\":", b"[{\"a\":[", b"\xff\xfe", b"PK\x03\x04", b"Obj\x01", b"\x1f\x8b"]),
        pieces in vec(select(vec![
            &b","[..], b";", b"\"", b"\n", b"\r", b"\\", b" ", b"1", b"234", b"0", b".", b"-", b"e", b"/", b":", b"NA", b"a",
            b"2024-01-31", b"T10:00:00", b"{", b"}", b"[", b"]", b"\"a\":", b"\xc3\xa9", b"\xff", b"\0", b"sep=", b"'",
        ]), 0..40),
    ) {
        let mut feed = Feed::new(name, "");
        feed.write(name, [start, &pieces.concat()].concat());
        if let Err(error) = feed.read() {
            prop_assert!(error.to_string().contains(name), "{}", error);
        }
    }
}

/// Rows that together are large enough to be split, and their file.
fn large(note: impl Fn(usize) -> String) -> (Vec<Row>, Vec<u8>) {
    let rows: Vec<_> = (0..9_000).map(|id| (id.to_string(), note(id))).collect();
    let lines: String = rows.iter().map(|(id, note)| format!("{id},{}\r\n", field(note, ",", false))).collect();
    (rows.iter().map(|(id, note)| row(&[id, note])).collect(), format!("id,note\r\n{lines}").into_bytes())
}

#[test]
fn ranges_start_at_rows_and_know_their_lines() {
    let (rows, mut content) = large(|id| format!("{}\n\"{id}\", and\nmore", "x".repeat(500)));
    content.extend(b"9000,too,many\r\n");
    let mut feed = Feed::new("a.csv", "");
    feed.write("a.csv", content);
    let read = feed.read().unwrap();
    assert_eq!((read.streams, read.restarts), (2, 0));
    assert!(read.rows == rows);
    assert_eq!(read.bad_rows[0].location, "data/a.csv, line 27002");
}

#[test]
fn a_split_inside_a_value_that_looks_like_rows_is_found_out() {
    let (rows, content) = large(|id| if id == 4_500 { "word,like a row\n".repeat(20_000) } else { "x".repeat(500) });
    let mut feed = Feed::new("a.csv", "");
    feed.write("a.csv", content);
    let read = feed.read().unwrap();
    assert!(read.restarts > 0 && read.streams == 1);
    assert!(read.rows == rows && read.bad_rows.is_empty());
}

#[test]
fn an_encoding_that_shows_only_at_the_end_is_still_found() {
    let (mut rows, mut content) = large(|_| "x".repeat(500));
    content.extend(b"9000,Gr\xfc\xdfe aus K\xf6ln\r\n");
    rows.push(row(&["9000", "Grüße aus Köln"]));
    let mut feed = Feed::new("a.csv", "");
    feed.write("a.csv", content);
    let read = feed.read().unwrap();
    assert!(read.rows == rows, "{:?}", read.rows.last());
    assert!(read.warnings[0].contains("windows-1252"), "{:?}", read.warnings);
}

#[test]
fn a_json_array_is_read_across_buffers() {
    let records: Vec<_> =
        (0..30_000).map(|id| format!("{{\"id\": {id}, \"n\": -{id}.5e0, \"v\": \"é\\n{id:040}\"}}")).collect();
    let mut feed = Feed::new("a.json", "");
    feed.write("a.json", format!("[{}]", records.join(",")));
    let expected = (0..30_000).map(|id| row(&[&id.to_string(), &format!("-{id}.5"), &format!("é\n{id:040}")]));
    assert!(feed.read().unwrap().rows.into_iter().eq(expected));
}
