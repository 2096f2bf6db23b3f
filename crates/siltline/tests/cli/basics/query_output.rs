//! The formats of `silt query`.

use std::io::Read;
use std::process::Stdio;

use serde_json::json;

use super::*;

const VALUES: &str = r#"SELECT 1 AS n, '' AS empty, CAST(NULL AS TEXT) AS nothing, 'a,"b"' AS "odd,name",
    DATE '2024-02-29' AS day, TIMESTAMP '2024-02-29 10:00:00.5' AS at, ['x', 'y'] AS list"#;

fn query(arguments: &[&str]) -> crate::support::Outcome {
    Project::with_files("").silt(&[&["query"], arguments].concat())
}

#[test]
fn csv_tells_null_from_the_empty_string() {
    let expected = "n,empty,nothing,\"odd,name\",day,at,list\n\
                    1,\"\",,\"a,\"\"b\"\"\",2024-02-29,2024-02-29T10:00:00.500,\"[\"\"x\"\",\"\"y\"\"]\"\n";
    assert_eq!(query(&[VALUES, "--format", "csv"]).ok().stdout, expected);
    assert_eq!(query(&["SELECT 1 AS n WHERE false", "--format", "csv"]).ok().stdout, "n\n");
}

#[test]
fn json_is_a_list_of_rows_with_their_nulls() {
    let row = json!({
        "n": 1, "empty": "", "nothing": null, "odd,name": "a,\"b\"", "day": "2024-02-29",
        "at": "2024-02-29T10:00:00.500", "list": ["x", "y"],
    });
    assert_eq!(query(&[VALUES, "--json"]).ok().json(), json!([row]));
    assert_eq!(query(&["SELECT 1 WHERE false", "--format", "json"]).ok().json(), json!([]));
}

#[test]
fn a_table_is_aligned_and_shows_control_characters() {
    let sql = "SELECT column1 AS n, column2 AS name FROM (VALUES (1, chr(27)), (100, NULL))";
    assert_eq!(query(&[sql]).ok().stdout, "  n  name\n---  ------\n  1  \\u{1b}\n100  NULL\n(2 rows)\n");
}

#[test]
fn a_failed_query_leaves_the_output_file_as_it_was() {
    let project = loaded("", "id\n0\n");
    project.write("out/result.csv", "before");
    project.silt(&["query", "SELECT 1 / id FROM S.t", "--output", "out/result.csv"]).fails(1, &["zero"]);
    project.silt(&["query", "SELEKT 1", "--output", "out/result.csv"]).fails(2, &["SELEKT"]);
    assert_eq!(project.files_under("out"), [project.path("out/result.csv")]);
    assert_eq!(std::fs::read_to_string(project.path("out/result.csv")).unwrap(), "before");
}

#[test]
fn a_reader_that_leaves_early_is_no_error() {
    let project = Project::with_files("");
    for format in ["table", "csv", "json", "parquet"] {
        let mut command = project.command(&["query", "SELECT unnest(range(0, 100000)) AS n", "--format", format]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), String::from_utf8_lossy(&output.stderr).as_ref()), (Some(0), ""), "{format}");
    }
}
