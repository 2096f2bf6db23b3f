//! Purged rows stay out of later loads.

use super::{BY_REVISION, execute, ids, loaded, purge, table};
use crate::support::Project;

const ROWS: &str = "create table t (id integer, revision integer, customer integer); insert into t values (1, 1, 10), (2, 2, 20), (3, 3, 30);
    create table gone (id integer); insert into gone values (30)";
const RULE: &str = "exclusion = { set = \"S.gone\", on = { customer = \"id\" } }";

fn schema(rules: Option<&str>) -> String {
    let rules = rules.map(|rules| format!("purge = {{ {rules} }}")).unwrap_or_default();
    table("t", &format!("{BY_REVISION}{rules}")) + &table("gone", "")
}

fn purged(rules: &str) -> Project {
    let project = loaded(ROWS, &schema(Some(rules)));
    assert_eq!(ids(&project), ["1", "2", "3"], "rules are in force only once a purge has run them");
    assert_eq!(purge(&project, &[])["cursor"], "3");
    project
}

#[test]
fn the_row_with_the_highest_cursor_value_does_not_come_back() {
    let project = purged(RULE);
    assert_eq!(project.load("S.t")["rows"]["kept_out"], 1);
    assert_eq!(project.silt(&["--json", "load", "--full"]).ok().object("S.t")["rows"]["kept_out"], 1);
    assert_eq!(ids(&project), ["1", "2"]);
}

#[test]
fn a_row_that_comes_to_match_takes_its_older_version_along_and_sets_count_as_they_now_stand() {
    let project = purged(RULE);
    execute(&project, "insert into gone values (40); update t set revision = 4, customer = 40 where id = 1");
    let rows = &project.silt(&["--json", "load"]).ok().object("S.t")["rows"];
    assert_eq!([&rows["kept_out"], &rows["deleted"]], [2, 1]);
    assert_eq!(ids(&project), ["2"]);
}

#[test]
fn edited_rules_wait_for_the_next_purge() {
    let project = purged(RULE);
    project.write("schemas/S.toml", schema(Some("retain = \"id <> 1\"")));
    project.silt(&["load", "--full"]).ok();
    assert_eq!(ids(&project), ["1", "2"]);
    purge(&project, &[]);
    project.silt(&["load", "--full"]).ok();
    assert_eq!(ids(&project), ["2", "3"]);
}

#[test]
fn rows_come_back_by_rollback_by_removing_the_rules_or_without_keep_out() {
    let project = purged(RULE);
    project.silt(&["rollback", "S.t"]).ok();
    assert_eq!(project.load("S.t")["rows"]["kept_out"], 0);
    assert_eq!(ids(&project), ["1", "2", "3"]);

    purge(&project, &[]);
    project.write("schemas/S.toml", schema(None));
    project.silt(&["load", "--full"]).ok();
    assert_eq!(ids(&project), ["1", "2", "3"]);

    let project = purged(&format!("{RULE}, keep_out = false"));
    project.load("S.t");
    assert_eq!(ids(&project), ["1", "2", "3"]);
}
