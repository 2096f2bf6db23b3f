//! PostgreSQL's types, zones and parallel reads.

use super::server::Db;
use super::{assert_columns, assert_types, assert_warns, by_value, ids, keyed, project_at};
use crate::support::wait_until;

/// A declaration, a value, and the type and text that it is stored as.
const TYPES: &[(&str, &str, &str, &str)] = &[
    ("boolean", "'true'", "boolean", "true"),
    ("smallint", "'-32768'", "int", "-32768"),
    ("bigint", "'9223372036854775807'", "long", "9223372036854775807"),
    ("oid", "'4294967295'", "long", "4294967295"),
    ("real", "'1.1'", "float", "1.1"),
    ("float8", "'0.30000000000000004'", "double", "0.30000000000000004"),
    ("numeric(12,2)", "'-10000.5'", "decimal(12,2)", "-10000.50"),
    ("numeric(9,9)", "'0.000000012'", "decimal(9,9)", "0.000000012"),
    (
        "numeric(38,1)",
        "'9999999999999999999999999999999999999.9'",
        "decimal(38,1)",
        "9999999999999999999999999999999999999.9",
    ),
    ("numeric(20,0)", "'10000000000000000'", "decimal(20,0)", "10000000000000000"),
    ("numeric(50,2)", "'1.5'", "string", "1.50"),
    ("numeric", "'0.142857142857142857142857'", "string", "0.142857142857142857142857"),
    ("money", "'1234.5'", "decimal(19,2)", "1234.50"),
    ("char(4)", "'ab'", "string", "ab  "),
    ("text", "'naïve 日本 🦀'", "string", "naïve 日本 🦀"),
    ("bytea", "'\\x6869'", "binary", "hi"),
    ("date", "'1969-12-31'", "date", "1969-12-31"),
    ("timestamp", "'1969-12-31 23:59:59.999999'", "timestamp", "1969-12-31T23:59:59.999999"),
    ("timestamptz", "'2024-06-09 12:00-03'", "timestamp_tz", "2024-06-09T15:00:00Z"),
    ("time", "'24:00'", "string", "24:00:00"),
    ("interval", "'14 months 3 days 04:05:06'", "string", "1 year 2 mons 3 days 04:05:06"),
    ("uuid", "'9aadcb0d-36cf-483f-84d8-585c2d4ec6e9'", "string", "9aadcb0d-36cf-483f-84d8-585c2d4ec6e9"),
    ("json", r#"'{"a":  1}'"#, "string", r#"{"a":  1}"#),
    ("jsonb", r#"'{"a":  1}'"#, "string", r#"{"a": 1}"#),
    ("inet", "'10.0.0.1'", "string", "10.0.0.1"),
    ("int[]", "'{{1,2},{3,NULL}}'", "string", "{{1,2},{3,NULL}}"),
    ("mood", "'calm'", "string", "calm"),
    ("price", "'2.5'", "decimal(6,2)", "2.50"),
    ("hstore", "'a=>1'", "string", r#""a"=>"1""#),
    ("int4range", "'[1,5)'", "string", "[1,5)"),
];

pub fn types_are_exact(db: &Db) {
    db.run("CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN price AS numeric(6,2)");
    db.run("ALTER DATABASE postgres SET timezone = 'Asia/Kolkata'; ALTER DATABASE postgres SET datestyle = German");
    assert_types(db, TYPES);

    db.run("CREATE TABLE endless (id int, day date, mark timestamptz, ratio numeric)");
    db.insert("endless", &["1, '-infinity', '-infinity', 2.5", "2, 'infinity', 'infinity', 2.5"]);
    let project = db.project(&keyed("endless", &by_value("mark")));
    assert_warns(&project.load("S.endless"), &["`mark`", "2 rows", "infinity"]);
    db.insert("endless", &["3, NULL, NOW, 0.142857142857142857142857", "4, NULL, NOW, 'NaN'"]);
    project.load("S.endless");
    assert_eq!(
        project.rows("SELECT ratio FROM S.endless WHERE id > 1 ORDER BY id"),
        ["2.5", "0.142857142857142857142857", "NaN"]
    );
    let first = [("day", "date", "0001-01-01"), ("mark", "timestamp_tz", "0001-01-01T00:00:00Z")];
    assert_columns(&project, "S.endless WHERE id = 1", &first);
    let last = [("day", "date", "9999-12-31"), ("mark", "timestamp_tz", "9999-12-31T23:59:59.999999Z")];
    assert_columns(&project, "S.endless WHERE id = 2", &last);
}

#[test]
fn types() {
    let db = Db::postgres();
    types_are_exact(&db);

    db.run("CREATE TABLE odd (id int, amount numeric(5,2), hidden text)");
    db.insert("odd", &["1, 1, 'x'", "2, 'NaN', 'hush'"]);
    let outcome = db.project(&keyed("odd", "")).silt(&["load"]);
    outcome.fails(1, &["row 2", "`amount`", "NaN", "\"string\""]);
    let project = db.project(&keyed("odd", "on_bad_row = \"reject\"\nexclude = [\"hidden\"]"));
    assert_eq!(project.load("S.odd")["rows"]["rejected"], 1);
    for path in project.files_under("warehouse") {
        assert!(!String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains("hush"), "{path:?}");
    }
    let project = db.project(&keyed("odd", "columns = { amount = \"string\" }"));
    project.load("S.odd");
    assert_eq!(project.rows("SELECT amount FROM S.odd ORDER BY id"), ["1.00", "NaN"]);

    // Any digits at any scale come through the binary format as the server spells them.
    let scales =
        (0..=9).map(|scale| format!("(((random() - 0.5) * 10 ^ (n % 28 - 8))::numeric)::numeric(30,{scale}) s{scale}"));
    let scales = scales.collect::<Vec<_>>().join(", ");
    db.run(&format!(
        "SELECT setseed(0.5); CREATE TABLE digits AS SELECT n id, {scales} FROM generate_series(1, 500) n"
    ));
    let project = db.project(&keyed("digits", ""));
    project.load("S.digits");
    assert_eq!(
        project.rows("SELECT * FROM S.digits ORDER BY id").join("\n"),
        db.run("SELECT * FROM digits ORDER BY id").replace('|', ",")
    );
}

#[test]
fn times_follow_the_source_and_not_this_machine() {
    let db = Db::postgres();
    db.run("ALTER DATABASE postgres SET timezone = 'America/Denver'; SET timezone = 'America/Denver'");
    db.create("local", "id INT, mark STAMP, day DATE");
    db.insert("local", &["1, NOW, NOW"]);
    let by_start = |name: &str, condition: &str| {
        format!(
            "[tables.{name}]\nsource = \"db\"\nkey = [\"id\"]\nquery = \"SELECT * FROM local\"\n\
             incremental = {{ update_query = \"SELECT * FROM local WHERE {condition}\" }}\n"
        )
    };
    let schema = [by_start("stamp", "mark > ?"), by_start("day", "day > ?"), by_start("unknown", "? < mark")].concat();
    let mut project = db.project(&schema);
    project.set_env("TZ", "Asia/Tokyo");
    project.silt(&["load"]).ok();
    db.insert("local", &["2, NOW, NOW", "3, NOW - interval '2 hours', NOW - interval '2 days'"]);
    project.silt(&["load"]).ok();
    for table in ["stamp", "day", "unknown"] {
        assert_eq!(ids(&project, table), "1 2", "{table}");
    }

    db.create("berlin", "id INT, mark STAMP");
    let cursor = r#"incremental = { strategy = "max_value", column = "mark", lookback = "30m" }"#;
    let project = project_at(&db.url, "timezone = \"Europe/Berlin\"", &keyed("berlin", cursor));
    // The lookback lands in the spring gap; then the clocks go back at 03:00.
    for row in ["1, '2024-03-31 03:10'", "2, '2024-03-31 01:50'", "3, '2024-10-27 02:50'", "4, '2024-10-27 02:10'"] {
        db.insert("berlin", &[row]);
        project.load("S.berlin");
    }
    assert_eq!(ids(&project, "berlin"), "1 2 3 4");
}

#[test]
fn a_large_table_is_read_in_ranges_within_max_connections() {
    let db = Db::postgres();
    db.run("CREATE TABLE \"Order\" (id int, pad text) WITH (fillfactor = 10)");
    db.run("INSERT INTO \"Order\" SELECT n, repeat('x', 60) FROM generate_series(1, 20000) n");
    let url = db.reader();
    let connections = || db.run("SELECT count(*) FROM pg_stat_activity WHERE usename = 'reader'");
    let project = project_at(&url, "", &keyed("Order", ""));
    assert_eq!(project.load("S.Order")["rows"]["extracted"], 20000);
    assert_eq!(project.rows("SELECT count(*), sum(id) FROM S.\"Order\""), ["20000,200010000"]);

    db.run("ALTER TABLE \"Order\" ADD amount numeric(3); UPDATE \"Order\" SET amount = 'NaN' WHERE id = 20000");
    if std::thread::available_parallelism().unwrap().get() > 1 {
        project.silt(&["load"]).fails(1, &["NaN", ", range "]);
    }
    db.run("ALTER TABLE \"Order\" DROP amount");

    // The server refuses a second connection: ranges fall back to one, and tables take turns.
    db.run("ALTER ROLE reader CONNECTION LIMIT 1");
    wait_until("the connections to close", || connections() == "0");
    assert_eq!(project.load("S.Order")["rows"]["extracted"], 20000);
    db.run("ALTER ROLE reader CONNECTION LIMIT 2");
    wait_until("the connections to close", || connections() == "0");
    let others =
        "SELECT count(*) AS id FROM pg_sleep(0.3), pg_stat_activity WHERE usename = 'reader' AND state = 'active'";
    let schema = ["a", "b", "c"].map(|name| format!("[tables.{name}]\nsource = \"db\"\nquery = \"{others}\"\n"));
    let project = project_at(&url, "max_connections = 1", &schema.concat());
    project.silt(&["load"]).ok();
    assert_eq!(["a", "b", "c"].map(|table| ids(&project, table)), ["1", "1", "1"]);
}

#[test]
fn tables_pass_a_connection_on_but_no_transaction() {
    let db = Db::postgres();
    let query = "SELECT pg_backend_pid() AS id, now() AS began";
    let schema = ["a", "b", "c"].map(|name| format!("[tables.{name}]\nsource = \"db\"\nquery = \"{query}\"\n"));
    let project = project_at(&db.url, "max_connections = 1", &schema.concat());
    project.silt(&["load"]).ok();
    let all = "SELECT * FROM S.a UNION ALL SELECT * FROM S.b UNION ALL SELECT * FROM S.c";
    let counts = project.rows(&format!("SELECT count(DISTINCT id) < 3, count(DISTINCT began) FROM ({all})"));
    assert_eq!(counts, ["true,3"]);
}

#[test]
fn a_killed_load_of_tied_rows_ends_with_all_of_them() {
    let db = Db::postgres();
    db.create("tied", "id INT, mark STAMP, pad TEXT");
    db.insert("tied", &["0, '2024-01-01', ''"]);
    let update = "SELECT * FROM tied WHERE mark > ? AND (id <> 2500 OR pg_advisory_xact_lock_shared(7) IS NOT NULL)";
    let cursor =
        format!("incremental = {{ strategy = \"max_value\", column = \"mark\", update_query = \"{update}\" }}");
    let project = db.project(&keyed("tied", &cursor));
    project.load("S.tied");
    db.run("INSERT INTO tied SELECT n, '2024-06-09', repeat('x', 5000) FROM generate_series(1, 5000) n");
    db.run("SELECT pg_advisory_lock(7)");
    let load = crate::support::Process::start(&mut project.command(&["load"]));
    wait_until("half of the rows", || db.run("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1");
    drop(load);
    db.run("SELECT pg_advisory_unlock(7)");
    let rows = &project.load("S.tied")["rows"];
    assert_eq!([&rows["inserted"], &rows["total"]], [5000, 5001]);
}
