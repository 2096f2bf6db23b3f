//! AdventureWorks in PostgreSQL, replayed month by month.

use std::path::Path;

use super::server::Db;
use crate::support::Project;

const TABLES: [(&str, &str); 6] = [
    ("salesorderheader", "salesorderid"),
    ("salesorderdetail", "salesorderid, salesorderdetailid"),
    ("salesorderheadersalesreason", "salesorderid, salesreasonid"),
    ("address", "addressid"),
    ("product", "productid"),
    ("store", "businessentityid"),
];

/// Puts a file into `all_NAME`, and makes an empty table `NAME` like it.
fn stage(db: &Db, data: &Path, table: &str) {
    let path = data.join(format!("{table}.csv"));
    let declare = |name: &str| match name {
        "rowguid" => format!("{name} uuid"),
        _ if name.ends_with("date") => format!("{name} timestamp"),
        _ if name.ends_with("id") => format!("{name} int"),
        _ if name.ends_with("flag") => format!("{name} boolean"),
        _ if ["price", "total", "due", "cost"].iter().any(|end| name.ends_with(end)) => format!("{name} numeric(19,4)"),
        _ => format!("{name} text"),
    };
    let content = std::fs::read_to_string(&path).unwrap();
    let columns = content.lines().next().unwrap().split(',').map(declare).collect::<Vec<_>>().join(", ");
    db.run(&format!("CREATE TABLE {table} ({columns}); CREATE TABLE all_{table} ({columns})"));
    db.run(&format!("\\copy all_{table} FROM '{}' CSV HEADER", path.display()));
}

/// Compares every row, as both sides spell it in CSV.
fn assert_same(db: &Db, project: &Project, table: &str, key: &str) {
    let copy = project.path("stored.csv");
    project
        .silt(&[
            "query",
            &format!("SELECT * FROM S.{table} ORDER BY {key}"),
            "--format",
            "csv",
            "--output",
            "stored.csv",
        ])
        .ok();
    db.run(&format!("CREATE TABLE stored_{table} (LIKE {table})"));
    db.run(&format!("\\copy stored_{table} FROM '{}' CSV HEADER", copy.display()));
    let only = |left: &str, right: &str| format!("(SELECT count(*) FROM (TABLE {left} EXCEPT ALL TABLE {right}) d)");
    let stored = format!("stored_{table}");
    let counts = format!(
        "SELECT {}, {}, count(*) = (SELECT count(*) FROM all_{table}) FROM {stored}",
        only(table, &stored),
        only(&stored, table)
    );
    assert_eq!(db.run(&counts), "0|0|t", "{table}");
}

#[test]
fn months_of_changes_end_equal_to_the_source() {
    let data = shared_data_or_skip!("adventureworks");
    let db = Db::postgres();
    let define = |table: &str, key: &str, column: &str| {
        format!(
            "[tables.{table}]\nsource = \"db\"\nquery = \"SELECT * FROM {table}\"\nkey = {:?}\n\
             [tables.{table}.incremental]\nstrategy = \"max_value\"\ncolumn = \"{column}\"\n\
             update_query = \"SELECT * FROM {table} WHERE {column} > ?\"\n",
            key.split(", ").collect::<Vec<_>>()
        )
    };
    let schema = TABLES.map(|(table, key)| define(table, key, "modifieddate")).concat();
    let project = db.project(&(schema + &define("customer", "customerid", "customerid")));
    TABLES.iter().chain(&[("customer", "")]).for_each(|(table, _)| stage(&db, &data, table));

    let months = db.run(
        "SELECT DISTINCT date_trunc('month', modifieddate) + interval '1 month' FROM all_salesorderheader ORDER BY 1",
    );
    let mut from = "-infinity";
    for (step, until) in months.lines().chain(["infinity"]).enumerate() {
        for (table, _) in TABLES {
            db.run(&format!("INSERT INTO {table} SELECT * FROM all_{table} WHERE modifieddate >= '{from}' AND modifieddate < '{until}'"));
        }
        db.run(&format!(
            "UPDATE salesorderheader SET totaldue = totaldue + 1, modifieddate = (SELECT max(modifieddate) FROM salesorderheader) \
             WHERE salesorderid % 40 = {step}"
        ));
        let bound = if until == "infinity" { i32::MAX } else { 800 * (step as i32 + 1) };
        let added = db.run(&format!(
            "WITH added AS (INSERT INTO customer SELECT * FROM all_customer WHERE customerid <= {bound} \
             AND customerid > (SELECT coalesce(max(customerid), 0) FROM customer) RETURNING 1) SELECT count(*) FROM added"
        ));
        let outcome = project.silt(&["--json", "load"]).ok();
        assert_eq!(outcome.object("S.customer")["rows"]["extracted"].to_string(), added);
        from = until;
    }
    for (table, key) in TABLES.iter().chain(&[("customer", "customerid")]) {
        assert_same(&db, &project, table, key);
    }
}
