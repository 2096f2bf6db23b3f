//! One row per key.

use std::process::Stdio;

use super::*;

#[test]
fn an_upsert_counts_each_kind_of_row() {
    let project = loaded("", "id,name\n1,a\n2,b\n3,c\n");
    let report = update(&project, "id,name\n2,B\n3,c\n4,first\n4,d\n");
    let names = ["extracted", "inserted", "updated", "unchanged", "duplicates", "total"];
    assert_eq!(counts(&report, names), [4, 1, 1, 1, 1, 4]);
    assert_eq!((&report["load"], &report["version"], &report["commit"]), (&"incremental".into(), &1.into(), &1.into()));
    assert_eq!(all_rows(&project), ["1,a", "2,B", "3,c", "4,d"]);
}

#[test]
fn the_last_duplicate_wins_even_if_it_equals_the_stored_row() {
    let project = loaded("", "id,name\n5,old\n5,A\n");
    update(&project, "id,name\n5,B\n5,A\n");
    assert_eq!(all_rows(&project), ["5,A"]);
}

const COMPOSITE: &str = "[tables.t]\nsource = 'db'\nquery = 'SELECT * FROM t'\nkey = ['shop', 'bin']\n\
    incremental = { strategy = 'max_value', column = 'n', update_query = 'SELECT * FROM t WHERE n > ?' }";

#[test]
fn null_equals_null_within_a_key_and_differs_from_the_empty_string() {
    let project =
        with_sqlite(COMPOSITE, "CREATE TABLE t (shop INTEGER, bin TEXT, n INTEGER); INSERT INTO t VALUES (7, NULL, 1)");
    project.load("S.t");
    sqlite(&project, "INSERT INTO t VALUES (7, NULL, 2), (7, '', 3)");
    project.load("S.t");
    assert_eq!(all_rows(&project), ["7,\"\",3", "7,,2"]);
}

#[test]
fn the_parts_of_a_key_never_run_together() {
    let project = with_sqlite(
        COMPOSITE,
        "CREATE TABLE t (shop TEXT, bin TEXT, n INTEGER); INSERT INTO t VALUES ('k4', '56', 1), ('m|n', 'o', 2)",
    );
    project.load("S.t");
    sqlite(&project, "INSERT INTO t VALUES ('k45', '6', 3), ('m', 'n|o', 4)");
    assert_eq!(counts(&project.load("S.t"), ["inserted", "updated", "total"]), [2, 0, 4]);
}

#[test]
fn the_highest_cursor_value_wins_among_duplicates() {
    let schema =
        "[tables.t]\nsource = 'db'\ntable = 't'\nkey = 'id'\nincremental = { strategy = 'max_value', column = 'at' }";
    let project = with_sqlite(
        schema,
        "CREATE TABLE t (id INTEGER, name TEXT, at TIMESTAMP);
         INSERT INTO t VALUES (5, 'late', '2024-04-01 10:02:00'), (5, 'early', '2024-04-01 10:01:00')",
    );
    project.load("S.t");
    sqlite(&project, "INSERT INTO t VALUES (6, 'late', '2024-04-01 11:02:00'), (6, 'early', '2024-04-01 11:01:00')");
    project.load("S.t");
    assert_eq!(project.rows("SELECT id, name FROM S.t ORDER BY id"), ["5,late", "6,late"]);
}

#[test]
fn old_keys_match_after_their_column_widens() {
    let project = Project::with_files(&KEYED.replace(".csv", ".parquet"));
    project.write("data/.keep", "");
    let write = |file, sql| project.silt(&["query", sql, "--output", file]).ok();
    write("data/t.parquet", "SELECT CAST(column1 AS INT) AS id, column2 AS name FROM (VALUES (1, 'a'), (2, 'b'))");
    project.load("S.t");
    write(
        "data/u.parquet",
        "SELECT column1 AS id, column2 AS name FROM (VALUES (1, 'A'), (2, 'b'), (5000000000, 'c'))",
    );
    assert_eq!(counts(&project.load("S.t"), ["inserted", "updated", "unchanged"]), [1, 1, 1]);
    assert_eq!(all_rows(&project), ["1,A", "2,b", "5000000000,c"]);
}

#[test]
fn a_small_change_leaves_a_large_table_alone_and_no_change_writes_nothing() {
    let project = Project::new("[project]\nmemory = '4MB'\n[sources.files]\nurl = 'data'", KEYED);
    project.write("data/t.csv", (0..150_000).fold("id,name\n".to_owned(), |csv, id| csv + &format!("{id},row {id}\n")));
    project.load("S.t");
    let files = parquet_files(&project);
    assert_eq!(counts(&update(&project, "id,name\n77777,new\n"), ["updated", "total"]), [1, 150_000]);
    assert_eq!(parquet_files(&project), files + 1);
    for csv in ["id,name\n", "id,name\n77777,new\n3,row 3\n"] {
        assert_eq!(counts(&update(&project, csv), ["inserted", "updated", "total"]), [0, 0, 150_000]);
        assert_eq!(parquet_files(&project), files + 1);
    }
}

#[test]
fn loads_that_insert_one_key_at_once_take_turns() {
    let project = loaded("", "id,name\n1,a\n");
    project.write("data/u.csv", "id,name\n9,nine\n");
    let start = |_| project.command(&["--json", "load"]).stdout(Stdio::piped()).spawn().unwrap();
    let loads: Vec<_> = (0..4).map(start).collect();
    let reports = loads
        .into_iter()
        .map(|load| serde_json::from_slice::<Value>(&load.wait_with_output().unwrap().stdout).unwrap());
    let reports: Vec<Value> = reports.collect();
    assert!(reports.iter().all(|report| report["status"] == "succeeded" && report["job"] != 0), "{reports:#?}");
    assert_eq!(reports.iter().map(|report| counts(&report["objects"][0], ["inserted"])[0]).sum::<u64>(), 1);
    assert_eq!(all_rows(&project), ["1,a", "9,nine"]);
}

#[test]
fn a_load_and_a_purge_of_one_file_at_once_take_turns() {
    let project = loaded("purge = { retain = 'id > 1' }", "id,name\n1,a\n2,b\n3,c\n");
    project.write("data/u.csv", "id,name\n1,A\n2,B\n");
    let jobs = ["load", "purge"].map(|command| project.command(&[command]).stdout(Stdio::null()).spawn().unwrap());
    assert_eq!(jobs.map(|mut job| job.wait().unwrap().code()), [Some(0); 2]);
    assert_eq!(all_rows(&project), ["2,B", "3,c"]);
}

#[test]
fn without_a_key_rows_are_appended_once_with_a_warning() {
    let project = Project::with_files(&KEYED.replace("key = [\"id\"]", ""));
    project.write("data/t.csv", "id,name\n1,a\n1,a\n");
    project.load("S.t");
    assert_warns(&update(&project, "id,name\n1,b\n"), "twice");
    project.load("S.t");
    assert_eq!(all_rows(&project), ["1,a", "1,a", "1,b"]);
    project.silt(&["check"]).ok().says(&["twice"]);
    project.silt(&["load", "--since", "2024-01-01"]).fails(2, &["S.t", "no `key`"]);
}

#[test]
fn a_changed_key_asks_for_a_full_load() {
    let project = loaded("", "id,name\n1,a\n2,a\n");
    project.write("schemas/S.toml", KEYED.replace("[\"id\"]", "[\"name\"]"));
    project.write("data/u.csv", "id,name\n3,b\n");
    project.silt(&["load"]).fails(1, &["key", "--full"]);
    let report = project.silt(&["--json", "load", "--full"]).ok().object("S.t");
    assert_eq!((&report["load"], &report["version"]), (&"full".into(), &2.into()));
    assert_eq!(all_rows(&project), ["2,a"]);
}
