//! The cursor of SQL views.

use serde_json::Value;

use super::{change, loaded, table};
use crate::support::Project;

const ROWS: (&str, &str) =
    ("t", "id,amount,born,at\n1,10,1950-01-01,2020-01-01 10:00:00\n2,20,1960-01-01,2020-01-02 10:00:00\n");

fn view(name: &str, input: &str, key: &str, incremental: &str) -> String {
    format!(
        "[views.{name}]\nscript = \"SELECT * FROM {input}\"\n{key}\n\
         [views.{name}.incremental]\nscript = \"SELECT * FROM {input} WHERE at > ? -- really?\"\n{incremental}\n"
    )
}

const KEY: &str = "key = [\"id\"]";
const BY_VALUE: &str = "strategy = \"max_value\"\ncolumn = \"at\"";

fn add(project: &Project, rows: &str) {
    change(project, "t", &format!("id,amount,born,at\n{rows}\n"));
}

fn load_all(project: &Project, object: &str) -> Value {
    project.silt(&["--json", "load"]).ok().object(object)
}

fn amounts(project: &Project, object: &str) -> String {
    project.rows(&format!("SELECT amount FROM {object} ORDER BY id, amount")).join(" ")
}

#[test]
fn a_row_stamped_before_a_view_ran_and_loaded_after_reaches_it_through_a_chain() {
    for strategy in ["", BY_VALUE] {
        let views = view("first", "t", KEY, strategy) + &view("second", "first", KEY, strategy);
        let project = loaded(&(table("t", KEY) + &views), &[ROWS]);
        add(&project, "3,30,1900-01-01,2020-01-01 12:00:00");
        // The views run at other times than their inputs, and sometimes twice.
        for object in ["S.first", "S.t", "S.second", "S.first", "S.first", "S.second"] {
            assert_eq!(project.load(object)["load"], "incremental");
        }
        assert_eq!(amounts(&project, "S.second"), "10 20 30");

        add(&project, "2,21,1960-01-01,2020-01-03 00:00:00");
        let rows = &load_all(&project, "S.second")["rows"];
        assert_eq!((&rows["extracted"], &rows["updated"]), (&1.into(), &1.into()), "{rows}");
        assert_eq!(amounts(&project, "S.second"), "10 21 30");
    }
}

#[test]
fn rows_that_were_only_rewritten_are_not_read_again() {
    let project = loaded(&(table("t", &format!("{KEY}\nalways_compact = true")) + &view("v", "t", KEY, "")), &[ROWS]);
    add(&project, "2,21,1960-01-01,2020-01-03 00:00:00");
    assert_eq!(load_all(&project, "S.v")["rows"]["extracted"], 1);
    assert_eq!(amounts(&project, "S.v"), "10 21");
}

#[test]
fn a_rollback_of_the_input_reaches_the_view() {
    let project = loaded(&(table("t", KEY) + &view("v", "t", KEY, "")), &[ROWS]);
    add(&project, "1,11,1950-01-01,2020-02-01 00:00:00");
    load_all(&project, "S.v");
    project.silt(&["rollback", "S.t"]).ok();
    project.load("S.v");
    assert_eq!(amounts(&project, "S.v"), "10 20");
}

#[test]
fn without_a_key_or_caution_the_rule_is_the_plain_one() {
    let views = view("plain", "t", "", BY_VALUE) + &view("bold", "t", KEY, &format!("{BY_VALUE}\ncautious = false"));
    let looking_back = view("back", "t", KEY, &format!("{BY_VALUE}\ncautious = false\nlookback = \"1d\""));
    let project = loaded(&(table("t", KEY) + &views + &looking_back), &[ROWS]);
    assert_eq!(load_all(&project, "S.plain")["rows"]["extracted"], 0);
    add(&project, "3,30,,2020-01-02 09:00:00\n4,40,,2020-01-05 00:00:00");
    assert_eq!(load_all(&project, "S.plain")["cursor"], "2020-01-05T00:00:00");
    assert_eq!(
        ["S.plain", "S.bold", "S.back"].map(|view| amounts(&project, view)),
        ["10 20 40", "10 20 40", "10 20 30 40"]
    );

    let again = project.silt(&["--json", "load", "S.bold", "--since", "2020-01-02"]).ok().object("S.bold");
    assert_eq!((&again["rows"]["inserted"], &again["cursor"]), (&1.into(), &"2020-01-05T00:00:00".into()));
}

#[test]
fn last_transform_time_is_the_start_of_the_last_run() {
    let project = loaded(&(table("t", KEY) + &view("v", "t", "", "")), &[ROWS]);
    let before = chrono::Utc::now();
    let cursor: chrono::DateTime<chrono::Utc> = project.load("S.v")["cursor"].as_str().unwrap().parse().unwrap();
    assert!(before < cursor && cursor < chrono::Utc::now());
    add(&project, &format!("3,30,,{}", chrono::Utc::now().format("%F %T%.6f")));
    assert_eq!(load_all(&project, "S.v")["rows"]["inserted"], 1);
    assert_eq!(load_all(&project, "S.v")["rows"]["extracted"], 0);
}

#[test]
fn an_integer_cursor_lets_in_a_lower_number_that_arrives_late() {
    let by_id = view("v", "t", KEY, "strategy = \"max_value\"\ncolumn = \"id\"").replace("at > ?", "id > ?");
    let project = loaded(&(table("t", KEY) + &by_id), &[("t", "id,amount\n")]);
    change(&project, "t", "id,amount\n5,50\n");
    assert_eq!(load_all(&project, "S.v")["load"], "full");
    change(&project, "t", "id,amount\n3,30\n");
    assert_eq!(load_all(&project, "S.v")["cursor"], "5");
    assert_eq!(amounts(&project, "S.v"), "30 50");
}

#[test]
fn a_stamp_in_the_future_does_not_carry_the_cursor_off() {
    let project = loaded(&(table("t", KEY) + &view("v", "t", KEY, BY_VALUE)), &[ROWS]);
    add(&project, "3,30,,2205-01-01 00:00:00");
    let outcome = project.silt(&["--json", "load"]).ok().says(&["lies in the future"]);
    assert!(outcome.object("S.v")["cursor"].as_str().unwrap() < "2205");
}

#[test]
fn a_failing_script_leaves_rows_and_cursor() {
    let schema = table("t", KEY) + &view("v", "t", KEY, BY_VALUE);
    let project = loaded(&schema, &[ROWS]);
    add(&project, "3,0,,2020-02-01 00:00:00");
    for (script, words) in [
        ("SELECT id, 1 / amount AS amount, born, at FROM t WHERE", &["zero"][..]),
        ("SELECT id, amount, at, 1 AS extra FROM t WHERE", &["`born`", "`extra`"]),
    ] {
        project.write("schemas/S.toml", schema.replace("SELECT * FROM t WHERE", script));
        let report = project.silt(&["--json", "load"]).fails(1, words).object("S.v");
        assert_eq!((&report["commit"], &report["cursor"]), (&0.into(), &"2020-01-02T10:00:00".into()));
    }
    project.write("schemas/S.toml", schema);
    project.load("S.v");
    assert_eq!(amounts(&project, "S.v"), "10 20 0");
}

#[test]
fn check_warns_of_aggregating_only_new_rows_and_the_right_pattern_works() {
    let totals = |script: &str| {
        let full = "SELECT born, sum(amount) AS amount FROM t GROUP BY born";
        table("t", KEY)
            + &format!("[views.v]\nscript = \"{full}\"\nkey = [\"born\"]\nincremental = {{ script = \"{script}\" }}\n")
    };
    let right =
        "SELECT born, sum(amount) AS amount FROM t WHERE born IN (SELECT born FROM t WHERE at > ?) GROUP BY born";
    let project = loaded(&totals(right), &[ROWS]);
    let warns = || {
        let outcome = project.silt(&["check"]).ok();
        (outcome.stdout + &outcome.stderr).contains("aggregates only the rows after")
    };
    assert!(!warns());
    add(&project, "3,5,1950-01-01,2020-01-03 00:00:00");
    assert_eq!(load_all(&project, "S.v")["rows"]["extracted"], 1);
    assert_eq!(project.rows("SELECT amount FROM v ORDER BY born"), ["15", "20"]);

    project.write("schemas/S.toml", totals("SELECT born, sum(amount) AS amount FROM t WHERE at > ? GROUP BY born"));
    assert!(warns());
}
