//! Rules that cannot work stop the job before anything is deleted.

use super::{loaded, table};

#[test]
fn each_is_refused_with_its_reason_and_no_object_is_touched() {
    let sql = "create table first (id integer); insert into first values (1), (2);
        create table t (id integer, name text); insert into t values (1, 'a');
        create table gone (id integer, name text); insert into gone values (1, 'a')";
    let project = loaded(sql, &(table("first", "") + &table("t", "") + &table("gone", "")));
    let exclusion = |set: &str, on: &str| format!("exclusion = {{ set = \"S.{set}\", on = {{ {on} }} }}");
    let cases = [
        (exclusion("also", "id = \"id\""), "", "alias"),
        (exclusion("nowhere", "id = \"id\""), "", "nowhere"),
        (exclusion("gone", "twice = \"id\""), "", "formula"),
        (exclusion("gone", "id = \"name\""), "", "cannot be compared"),
        (exclusion("gone", "id = \"nmae\""), "", "did you mean `name`"),
        (exclusion("gone", "id = \"id\""), "purge = { retain = \"id > 0\" }", "one purge job"),
        (exclusion("late", "id = \"id\""), "", "never been loaded"),
        ("retain = \"missing > 1\"".to_owned(), "", "missing"),
        ("retain = \"id + 1\"".to_owned(), "", "`retain`"),
        ("window = { column = \"name\", keep = \"1y\" }".to_owned(), "", "date or timestamp"),
    ];
    for (rules, rules_of_set, reason) in cases {
        let target = table("t", &format!("formulas = {{ twice = \"id * 2\" }}\npurge = {{ {rules} }}"));
        let others = table("gone", rules_of_set) + &table("late", "") + "[aliases.also]\nof = \"S.gone\"\n";
        project.write("schemas/S.toml", table("first", "purge = { retain = \"id > 1\" }") + &target + &others);
        project.silt(&["purge"]).fails(2, &[reason, "S.toml"]);
        assert_eq!(project.files_under("warehouse/tables/S/first/_delta_log").len(), 1, "{rules}");
    }
}
