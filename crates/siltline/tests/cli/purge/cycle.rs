//! What a purge job does to objects, versions and files.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use super::{BY_REVISION, execute, ids, loaded, purge, table};
use crate::support::{Process, Project, python};

const ROWS: &str = "create table t (id integer, revision integer, name text); insert into t values (1, 1, 'a'), (2, 2, 'b'), (3, 3, 'c');
    create table other (id integer); insert into other values (99)";

fn project(rules: &str) -> Project {
    let others = table("other", "") + "[aliases.also]\nof = \"S.t\"\n";
    loaded(ROWS, &(table("t", &format!("{BY_REVISION}purge = {{ {rules} }}")) + &others))
}

/// The table's data files, and the ids that each one physically holds.
fn files(project: &Project) -> Vec<(PathBuf, Vec<i64>)> {
    let script = "import sys, json, deltalake, pyarrow.parquet as pq
print(json.dumps([[f, pq.read_table(f)['id'].to_pylist()] for f in sorted(deltalake.DeltaTable(sys.argv[1]).file_uris())]))";
    serde_json::from_str(&python(script, &[project.table_path("S.t").to_str().unwrap()])).unwrap()
}

#[test]
fn objects_without_rules_get_a_staging_load_and_aliases_are_left_out() {
    let project = project("retain = \"id > 1\"");
    std::fs::remove_file(project.path("shop.db")).unwrap();
    let outcome = project.silt(&["--json", "purge", "S"]).ok();
    let report = outcome.json();
    assert_eq!((&report["type"], &report["status"]), (&json!("purge"), &json!("succeeded")));
    assert_eq!(report["objects"].as_array().unwrap().len(), 2);
    let (purged, other) = (outcome.object("S.t"), outcome.object("S.other"));
    assert_eq!(
        (&purged["load"], &purged["version"], &purged["engine"]),
        (&json!("purge"), &json!(2), &json!("embedded"))
    );
    assert_eq!((&other["load"], &other["version"], &other["commit"]), (&json!("staging"), &json!(1), &json!(0)));
    assert_eq!(project.rows("select count(*) from S.also"), ["2"]);
}

#[test]
fn with_nothing_to_delete_only_an_exclusion_makes_a_version() {
    let report = purge(&project("retain = \"id > 0\""), &[]);
    assert_eq!((&report["load"], &report["version"]), (&json!("staging"), &json!(1)));
    let report = purge(&project("exclusion = { set = \"S.other\", on = { id = \"id\" } }"), &[]);
    assert_eq!(
        (&report["load"], &report["version"], &report["rows"]["deleted"]),
        (&json!("purge"), &json!(2), &json!(0))
    );
}

#[test]
fn if_any_rule_fails_nothing_is_deleted_and_the_object_is_staged() {
    let project = project("retain = \"10 / (id - 2) > 0\", exclusion = { set = \"S.other\", on = { id = \"id\" } }");
    execute(&project, "insert into other values (3)");
    project.load("S.other");
    let outcome = project.silt(&["--json", "purge", "S.t"]).fails(1, &["`retain`"]);
    assert_eq!(outcome.json()["status"], "finished_with_errors");
    let report = outcome.object("S.t");
    assert_eq!(
        [&report["status"], &report["load"], &report["version"]],
        [&json!("failed"), &json!("staging"), &json!(1)]
    );
    assert_eq!(ids(&project), ["1", "2", "3"]);
    assert!(project.files_under("warehouse/tables/S/t/_purges").is_empty());
}

#[test]
fn no_file_of_the_new_version_holds_a_purged_row_and_the_other_files_are_untouched() {
    let project = project("retain = \"id <> 1\"");
    for change in [
        "update t set revision = 4, name = 'new' where id = 1; insert into t values (4, 5, 'd')",
        "insert into t values (5, 6, 'e')",
    ] {
        execute(&project, change);
        project.load("S.t");
    }
    let untouched = files(&project).into_iter().find(|(_, ids)| ids.contains(&5)).unwrap();
    purge(&project, &[]);
    let after = files(&project);
    assert!(after.contains(&untouched) && after.iter().all(|(_, ids)| !ids.contains(&1)), "{after:?}");
    assert_eq!(project.outside_rows("S.t"), ["2,2,b", "3,3,c", "4,5,d", "5,6,e"]);
}

#[test]
fn an_older_version_of_a_purged_row_does_not_come_back() {
    let project = project("retain = \"name <> 'void'\"");
    execute(&project, "update t set revision = 4, name = 'void' where id = 1");
    project.load("S.t");
    purge(&project, &[]);
    project.silt(&["compact"]).ok();
    assert_eq!(ids(&project), ["2", "3"]);
}

#[test]
fn purging_every_row_keeps_the_columns_and_the_cursor() {
    let project = project("retain = \"id > 3\"");
    let report = purge(&project, &[]);
    assert_eq!(
        (&report["cursor"], &report["purge"]["files_dropped"], &report["purge"]["files_rewritten"]),
        (&json!("3"), &json!(1), &json!(0))
    );
    assert_eq!(project.silt(&["query", "select * from S.t", "--format", "csv"]).ok().stdout, "id,revision,name\n");
    execute(&project, "insert into t values (4, 4, 'd')");
    assert_eq!(project.load("S.t")["load"], "incremental");
    assert_eq!(project.outside_rows("S.t"), ["4,4,d"]);
}

#[test]
fn a_dry_run_reports_the_same_counts_and_writes_nothing() {
    let project = project("retain = \"id > 1\", hold = \"id = 0\"");
    let stored = || {
        project
            .files_under("warehouse")
            .into_iter()
            .map(|path| (std::fs::read(&path).unwrap(), path))
            .collect::<Vec<_>>()
    };
    let before = stored();
    let (dry, unchanged) = (purge(&project, &["--dry-run"]), stored());
    assert!(before == unchanged);
    let mut real = purge(&project, &[]);
    real["purge"]["receipt"] = Value::Null;
    assert_eq!((&dry["rows"], &dry["purge"]), (&real["rows"], &real["purge"]));
}

#[test]
fn the_receipt_says_who_when_by_what_rules_and_how_many() {
    let project = project("retain = \"id > 1\"");
    let path = purge(&project, &[])["purge"]["receipt"].as_str().unwrap().to_owned();
    let receipt: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!([&receipt["status"], &receipt["object"], &receipt["rules"]["retain"]], ["completed", "S.t", "id > 1"]);
    assert_eq!([&receipt["rows"]["before"], &receipt["rows"]["deleted"], &receipt["version"]], [3, 1, 2]);
    assert!(receipt["started_by"].is_string() && receipt["time"].is_string());
}

#[test]
fn a_killed_purge_has_deleted_everything_or_nothing() {
    let sql = "create table t as with recursive n(id) as (select 1 union all select id + 1 from n where id < 20000) select id, id as revision from n";
    let project = loaded(sql, &table("t", &format!("{BY_REVISION}purge = {{ retain = \"id % 2 = 0\" }}")));
    let began = Instant::now();
    purge(&project, &[]);
    let whole_purge = began.elapsed();
    for tenth in 1..=10 {
        project.silt(&["rollback", "S.t", "--to", "0"]).ok();
        let running = Process::start(project.command(&["purge"]).stdout(Stdio::null()).stderr(Stdio::null()));
        std::thread::sleep(whole_purge * tenth / 10);
        drop(running);
        let rows: u64 = project.rows("select count(*) from S.t")[0].parse().unwrap();
        assert!(rows == 20_000 || rows == 10_000, "{rows}");
        execute(&project, "update t set revision = 30000 where id = 2");
        let report = project.load("S.t");
        assert_eq!([&report["rows"]["updated"], &report["rows"]["total"]], [1, rows]);
    }
}
