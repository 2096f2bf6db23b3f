//! Formulas, load filters, joins and aliases, with and without `optimized`.

use super::{change, engine, fill, loaded, plan, table};
use crate::support::Project;

const FILES: [(&str, &str); 3] = [
    (
        "invoices",
        "id,customer,ship_to,amount,discount,status\n1,10,11,100,5,paid\n2,11,,50,0,paid\n3,99,10,70,7,paid\n4,10,10,1,1,draft\n5,,,2,0,\n",
    ),
    ("customers", "id,name,country,boss\n10,Ada,NO,11\n11,Bo,SE,\n12,Hidden,NO,10\n"),
    ("countries", "code,title\nNO,Norway\n"),
];

fn sales(optimized: bool) -> Project {
    let invoices = r#"key = ["id"]
        load_filter = "status <> 'draft'"
        joins = [{ parent = "S.customers", on = { customer = "id" } }, { parent = "S.receivers", on = { SHIP_TO = "id" } }]
        [tables.invoices.formulas]
        gross = "NET * 2"
        net = "amount - discount"
        buyer = "S.customers.label"
        receiver = "receivers.name"
        land = "S.countries.title""#;
    let customers = r#"key = ["id"]
        load_filter = "name <> 'Hidden'"
        formulas = { label = "coalesce(upper(name), '?')", boss_name = "S.customers.name" }
        joins = [{ parent = "S.countries", on = { country = "code" } }, { parent = "S.customers", on = { boss = "id" } }]"#;
    let tables = [("invoices", invoices), ("customers", customers), ("countries", "key = [\"code\"]")];
    let schema = tables.map(|(name, settings)| table(name, &format!("optimized = {optimized}\n{settings}"))).concat();
    let others =
        "[aliases.receivers]\nof = \"S.customers\"\n[views.copy]\nscript = \"SELECT id, net, buyer FROM invoices\"\n";
    loaded(&(schema + others), &FILES)
}

#[test]
fn formulas_use_columns_formulas_parents_and_their_parents() {
    for project in [sales(false), sales(true)] {
        let sql = "SELECT id, net, gross, buyer, receiver, land FROM invoices ORDER BY id";
        assert_eq!(project.rows(sql), ["1,95,190,ADA,Bo,Norway", "2,50,100,BO,,", "3,63,126,,Ada,"]);
        assert_eq!(project.rows("SELECT * FROM receivers ORDER BY id"), ["10,Ada,NO,11,ADA,Bo", "11,Bo,SE,,BO,"]);
        assert_eq!(project.rows("SELECT land, sum(gross) FROM invoices GROUP BY 1 ORDER BY 1"), ["Norway,190", ",226"]);

        change(&project, "customers", "id,name,country,boss\n99,Cy,NO,\n10,Ada,SE,\n");
        project.load("S.customers");
        assert_eq!(project.rows(sql), ["1,95,190,ADA,Bo,", "2,50,100,BO,,", "3,63,126,CY,Ada,Norway"]);
    }
}

#[test]
fn a_load_filter_hides_rows_from_queries_but_not_from_views_or_storage() {
    for project in [sales(false), sales(true)] {
        assert_eq!(project.rows("SELECT count(*) FROM invoices"), ["3"]);
        assert_eq!(project.rows("SELECT * FROM S.copy WHERE id > 3 ORDER BY id"), ["4,0,ADA", "5,2,"]);
        assert_eq!(project.load("S.invoices")["rows"]["total"], 5);
    }
}

#[test]
fn a_join_that_no_column_needs_is_not_run() {
    let project = sales(false);
    let engine = engine(&project);
    assert!(!plan(&engine, "SELECT id, net FROM invoices").contains("Join"));
    assert_eq!(plan(&engine, "SELECT receiver FROM invoices").matches("JoinExec").count(), 1);
}

#[test]
fn a_parent_that_was_never_loaded_gives_nulls() {
    let child = "key = [\"id\"]\noptimized = true\nformulas = { name = \"S.p.name\" }\njoins = [{ parent = \"S.p\", on = { p = \"id\" } }]";
    let project = Project::with_files(&(table("c", child) + &table("p", "key = [\"id\"]")));
    fill(&project, "c", "id,p\n1,5\n");
    fill(&project, "p", "id,name\n5,five\n");
    project.load("S.c");
    assert_eq!(project.rows("SELECT id, name FROM c"), ["1,"]);
    project.load("S.p");
    assert_eq!(project.rows("SELECT id, name FROM c"), ["1,five"]);
}

#[test]
fn wrong_definitions_are_named_with_their_line() {
    let parent = table("p", "key = [\"id\"]");
    let project =
        loaded(&(parent.clone() + &table("t", "")), &[("t", "id,amount,word\n1,2,x\n"), ("p", "id,name\n1,one\n")]);
    for (settings, words) in [
        ("formulas = { net = \"amuont - 1\" }", &["formula `net`", "amuont", "amount"][..]),
        ("formulas = { a = \"b + 1\", b = \"a + 1\" }", &["a → b → a"]),
        ("formulas = { a = \"sum(amount)\" }", &["one value for each row"]),
        ("formulas = { a = \"(SELECT 1)\" }", &["subquery"]),
        ("formulas = { a = \"amount +\" }", &["formula `a`", "cannot be read"]),
        ("formulas = { Amount = \"1\" }", &["rename the formula"]),
        ("formulas = { a = \"S.p.name\" }", &["no join leads to S.p"]),
        (
            "formulas = { a = \"S.p.nmae\" }\njoins = [{ parent = \"S.p\", on = { id = \"id\" } }]",
            &["S.p.nmae", "name"],
        ),
        ("load_filter = \"amount\"", &["load filter", "true or false"]),
        ("joins = [{ parent = \"S.p\", on = { nothing = \"id\" } }]", &["join to S.p", "nothing"]),
        ("joins = [{ parent = \"S.p\", on = { word = \"id\" } }]", &["string", "long", "`columns`"]),
    ] {
        project.write("schemas/S.toml", parent.clone() + &table("t", settings));
        project.silt(&["check"]).fails(2, words).says(&["schemas/S.toml, line"]);
        project.silt(&["load", "--staging", "S.t"]).fails(1, words);
    }
}

#[test]
fn a_formula_that_fails_on_one_row_fails_alike_with_ddm() {
    let settings = "key = [\"id\"]\noptimized = true\nformulas = { each = \"total / count\" }";
    let project = Project::with_files(&table("t", settings));
    fill(&project, "t", "id,total,count\n1,10,2\n2,10,0\n");
    project.silt(&["load"]).ok().says(&["formula each", "zero"]);
    assert_eq!(project.rows("SELECT each FROM t WHERE count <> 0"), ["5"]);
    project.silt(&["query", "SELECT each FROM t"]).fails(1, &["zero"]);
    change(&project, "t", "id,total,count\n2,10,1\n");
    project.load("S.t");
    assert_eq!(project.rows("SELECT sum(each) FROM t"), ["15"]);
}

#[test]
fn a_formula_of_the_present_time_is_never_stored() {
    let settings = "optimized = true\nformulas = { due = \"day < current_date\" }";
    let project = loaded(&table("t", settings), &[("t", "day\n2031-01-01\n")]);
    for (now, due) in [("2030-06-01T00:00:00Z", "false"), ("2031-06-01T00:00:00Z", "true")] {
        assert_eq!(super::ask(&super::engine_at(&project, now), "SELECT due FROM t"), [due]);
    }
}
