//! After `--erase`, no byte of a deleted row is left.

use std::process::Stdio;

use super::{BY_REVISION, execute, ids, loaded, purge, table};
use crate::support::{Process, Project, python, wait_until};

pub const MARKER: &str = "zz-forget-me";

/// The files that hold the marker, as they are or once decoded.
pub fn holders(project: &Project) -> Vec<String> {
    let script = r#"
import pathlib, sys, pyarrow, pyarrow.ipc, pyarrow.parquet as pq
def decoded(content):
    yield content
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        file = pq.ParquetFile(pyarrow.BufferReader(content))
        yield str([file.read().to_pylist(), file.metadata.to_dict()]).encode()
    if b"ARROW1" in content:
        yield str(pyarrow.ipc.open_file(content[content.find(b"ARROW1"):content.rfind(b"ARROW1") + 6]).read_all().to_pylist()).encode()
for folder in ("warehouse", ".silt"):
    for path in sorted(pathlib.Path(sys.argv[1], folder).rglob("*")):
        if path.is_file() and any(sys.argv[2].encode() in text.lower() for text in decoded(path.read_bytes())):
            print(path.relative_to(sys.argv[1]))
"#;
    python(script, &[project.path("").to_str().unwrap(), MARKER]).lines().map(str::to_owned).collect()
}

fn project(more_settings: &str, views: &str) -> Project {
    let sql = format!(
        "create table t (id text, revision integer, customer integer, amount); insert into t values ('{MARKER}', 1, 7, 1), ('kept', 1, 8, 2);
        create table gone (id integer); insert into gone values (7)"
    );
    let settings = format!(
        "{BY_REVISION}purge = {{ exclusion = {{ set = \"S.gone\", on = {{ customer = \"id\" }} }} }}\n{more_settings}"
    );
    loaded(&sql, &(table("t", &settings) + &table("gone", "") + views))
}

#[test]
fn no_file_holds_a_row_that_was_updated_rejected_sampled_and_left_by_a_killed_load() {
    let settings = "optimized = true\nformulas = { loud = \"upper(id)\" }\non_bad_row = \"reject\"\ncolumns = { amount = \"long\" }";
    let project = project(settings, "");
    for revision in 2..14 {
        let amount = if revision == 5 { "'no number'".to_owned() } else { revision.to_string() };
        execute(&project, &format!("update t set revision = {revision}, amount = {amount} where customer = 7"));
        project.load("S.t");
    }
    execute(&project, "update t set amount = 0 where customer = 7");
    project.silt(&["verify", "S.t"]).fails(1, &[MARKER]);

    let stored = project.files_under("warehouse/tables/S/t/v1").len();
    execute(
        &project,
        &format!(
            "with recursive n(i) as (select 1 union all select i + 1 from n where i < 900000) insert into t select '{MARKER}' || hex(randomblob(8)), 99, 7, i from n"
        ),
    );
    project.write("silt.toml", "[project]\nmemory = \"16MB\"\n[sources.db]\nurl = \"sqlite:shop.db\"\n");
    let load = Process::start(project.command(&["load", "S.t"]).stdout(Stdio::null()).stderr(Stdio::null()));
    let is_whole = |path: &&std::path::PathBuf| !path.to_str().unwrap().contains('#');
    wait_until("the load's first file", || {
        project.files_under("warehouse/tables/S/t/v1").iter().filter(is_whole).count() > stored
    });
    drop(load);
    execute(&project, "delete from t where revision = 99");

    let before = holders(&project).join("\n");
    for place in ["/inc-", "checkpoint.parquet", ".json", "_rejected/", "ddm/", ".silt/"] {
        assert!(before.contains(place), "the test plants no marker in {place}:\n{before}");
    }
    let runs = project.files_under("warehouse/tables/S/t/_index");
    assert_eq!(purge(&project, &["--erase"])["purge"]["erased"], true);
    assert_eq!(holders(&project), [""; 0]);
    assert!(runs.iter().all(|run| !run.exists()), "the old index holds hashes of erased keys");
    assert_eq!(project.outside_rows("S.t"), ["kept,1,8,2"]);

    project.silt(&["rollback", "S.t"]).fails(1, &["erased"]);
    assert_eq!(project.load("S.t")["rows"]["kept_out"], 1);
    assert_eq!(holders(&project), [""; 0]);
}

#[test]
fn history_is_erased_even_when_nothing_is_left_to_delete_and_receipts_stay() {
    let project = project("", "");
    purge(&project, &[]);
    assert!(!holders(&project).is_empty());
    assert_eq!(purge(&project, &["--erase"])["rows"]["deleted"], 0);
    assert_eq!(holders(&project), [""; 0]);
    assert_eq!(project.files_under("warehouse/tables/S/t/_purges").len(), 2);
}

#[test]
fn an_interrupted_erase_finishes_when_run_again() {
    let project = project("", "");
    let past: Vec<_> = project
        .files_under("warehouse/tables/S/t")
        .into_iter()
        .map(|path| (std::fs::read(&path).unwrap(), path))
        .collect();
    purge(&project, &["--erase"]);
    // As if it had died right after its commit.
    for (content, path) in past {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    project.silt(&["rollback", "S.t", "--to", "0"]).fails(1, &["erased"]);
    purge(&project, &["--erase"]);
    assert_eq!((holders(&project), ids(&project)), (vec![], vec!["kept".to_owned()]));
}

#[test]
fn views_are_rebuilt_and_erased_or_named_in_a_warning() {
    let views = r#"[views.copy]
        script = "select * from S.t"
        [views.copy_of_copy]
        script = "select id from S.copy"
        [views.growing]
        script = "select * from S.t"
        key = ["id"]
        incremental = { strategy = "max_value", column = "revision", script = "select * from S.t where revision > ?" }"#;
    let project = project("", views);
    let report = purge(&project, &["--erase", "S.t"]);
    assert!(report["warnings"].to_string().contains("S.growing"), "{report}");
    assert_eq!(project.rows("select id from S.copy_of_copy"), ["kept"]);
    let holders = holders(&project);
    assert!(!holders.is_empty() && holders.iter().all(|path| path.contains("/growing/")), "{holders:?}");
}
