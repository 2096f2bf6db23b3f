//! Targets, exit statuses, `check` and `status`.

use super::*;

#[test]
fn targets_choose_what_is_loaded() {
    let table = |name| format!("[tables.{name}]\nsource = 'files'\npath = 't.csv'\n");
    let project = Project::with_files(&(table("a") + &table("b") + "[aliases.c]\nof = 'S.a'"));
    project.write("schemas/Other.toml", table("d"));
    project.write("data/t.csv", "id\n1\n");
    let names = |targets: &[&str]| {
        let report = project.silt(&[&["--json", "load"], targets].concat()).ok().json();
        report["objects"]
            .as_array()
            .unwrap()
            .iter()
            .map(|object| object["name"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(names(&["s.B", "other"]), "Other.d S.b");
    assert_eq!(names(&["S"]), "S.a S.b");
    assert_eq!(names(&[]), "Other.d S.a S.b");
    project.silt(&["load", "S.c"]).fails(2, &["alias", "S.a"]);
    project.silt(&["rollback", "S"]).fails(2, &["exactly one"]);
}

#[test]
fn wrong_usage_and_definitions_exit_2_and_still_print_json() {
    let project = Project::with_files(KEYED);
    let refused = project.silt(&["--json", "load", "S.tt"]).fails(2, &["did you mean `S.t`?"]).json();
    assert_eq!(
        (&refused["type"], &refused["status"], &refused["objects"]),
        (&"incremental".into(), &"failed".into(), &Value::Array(vec![]))
    );
    assert_eq!(
        project.silt(&["load", "--full", "--staging", "--json"]).fails(2, &["--staging"]).json()["status"],
        "failed"
    );
    project.silt(&["load", "--follow"]).fails(2, &["`log`"]);
    project.write("schemas/S.toml", format!("{KEYED}exlude = ['a']"));
    for command in ["check", "load", "status", "purge", "verify", "compact"] {
        let outcome =
            project.silt(&["--json", command]).fails(2, &["schemas/S.toml, line 7", "did you mean `exclude`?"]);
        assert_eq!(outcome.json()["status"], "failed");
    }
    Project::empty().silt(&["load"]).fails(2, &["no silt.toml", "silt init"]);
}

#[test]
fn check_writes_nothing() {
    let project = Project::with_files(KEYED);
    project.write("data/t.csv", "id,name\n1,a\n");
    project.write("data/u.csv", "id,name\n");
    let before = project.files_under("");
    project.silt(&["check"]).ok().says(&["S.t", "2 columns"]);
    project.write("data/t.csv", "number,name\n1,a\n");
    project.silt(&["check"]).fails(1, &["S.t", "id"]);
    assert_eq!(project.files_under(""), before);
}

#[test]
fn status_tells_fresh_from_stale() {
    let project = Project::with_files(&format!("{KEYED}stale_after = '1h'"));
    project.silt(&["status"]).ok();
    project.silt(&["status", "--check"]).fails(1, &["S.t is stale"]);
    project.write("data/t.csv", "id\n1\n2\n");
    project.load("S.t");
    let first = state(&project);
    assert_eq!((&first["rows"], &first["version"], &first["stale"]), (&2.into(), &1.into(), &false.into()));
    update(&project, "id\n");
    assert_ne!(state(&project)["last_loaded"], first["last_loaded"], "an empty load counts");
    project.silt(&["status", "--check"]).ok().says(&["fresh"]);
    project.write("schemas/S.toml", format!("{KEYED}stale_after = '0s'"));
    project.silt(&["status", "--check"]).fails(1, &["S.t is stale"]);
}

#[test]
fn a_staging_load_reads_no_source_and_works_from_another_folder() {
    let project = loaded("", "id\n1\n");
    std::fs::remove_dir_all(project.path("data")).unwrap();
    let arguments = ["-C", project.dir.path().to_str().unwrap(), "--json", "load", "--staging"];
    let report = Project::empty().silt(&arguments).ok().object("S.t");
    assert_eq!((&report["load"], counts(&report, ["total"])), (&"staging".into(), [1]));
}

#[test]
fn completions_need_no_project() {
    Project::empty().silt(&["completions", "bash"]).ok().says(&["rollback", "--dry-run"]);
}
