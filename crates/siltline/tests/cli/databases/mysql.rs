//! The types and zones of MySQL and MariaDB.

use super::server::{Db, MySqlServer};
use super::{assert_columns, assert_types, assert_warns, by_value, ids, keyed, keyless};

/// A declaration, a value, and the type and text that it is stored as.
const TYPES: &[(&str, &str, &str, &str)] = &[
    ("TINYINT(1)", "5", "int", "5"),
    ("INT UNSIGNED", "4294967295", "long", "4294967295"),
    ("BIGINT", "-9223372036854775808", "long", "-9223372036854775808"),
    ("BIGINT UNSIGNED", "18446744073709551615", "decimal(20,0)", "18446744073709551615"),
    ("YEAR", "2024", "int", "2024"),
    ("FLOAT", "1.2345678", "float", "1.2345678"),
    ("DOUBLE", "0.30000000000000004", "double", "0.30000000000000004"),
    ("DECIMAL(12,2)", "-0.5", "decimal(12,2)", "-0.50"),
    ("DECIMAL(5,0) UNSIGNED", "99999", "decimal(5,0)", "99999"),
    ("DECIMAL(65,3)", "1.5", "string", "1.500"),
    ("BIT(1)", "1", "boolean", "true"),
    ("BIT(64)", "18446744073709551615", "decimal(20,0)", "18446744073709551615"),
    ("VARCHAR(20) CHARACTER SET latin1", "'café'", "string", "café"),
    ("TEXT COLLATE utf8mb4_bin", "'日本 🦀'", "string", "日本 🦀"),
    ("BLOB", "'hi'", "binary", "hi"),
    ("ENUM('a', 'b')", "'b'", "string", "b"),
    ("SET('a', 'b')", "'a,b'", "string", "a,b"),
    ("JSON", "'[1, 2]'", "string", "[1, 2]"),
    ("TIME", "'-838:59:59'", "string", "-838:59:59"),
    ("TIME(3)", "'10:00:00.5'", "string", "10:00:00.500"),
    ("DATE", "'1000-01-01'", "date", "1000-01-01"),
    ("DATETIME(6)", "'1969-12-31 23:59:59.999999'", "timestamp", "1969-12-31T23:59:59.999999"),
    ("TIMESTAMP(3) NULL", "FROM_UNIXTIME(1717945200.25)", "timestamp_tz", "2024-06-09T15:00:00.250Z"),
];

pub fn types_are_exact(db: &Db) {
    assert_types(db, TYPES);

    db.run("CREATE TABLE huge (id BIGINT UNSIGNED PRIMARY KEY); INSERT INTO huge VALUES (18446744073709551614)");
    let project = db.project(&keyed("huge", &by_value("id")));
    project.load("S.huge");
    db.insert("huge", &["18446744073709551615"]);
    let report = project.load("S.huge");
    assert_eq!(report["rows"]["extracted"], 1);
    assert_eq!(report["cursor"], "18446744073709551615");
    assert_eq!(project.load("S.huge")["rows"]["extracted"], 0);
    assert_eq!(ids(&project, "huge"), "18446744073709551614 18446744073709551615");

    db.run("SET sql_mode = ''; CREATE TABLE zeros (id INT, day DATE, stamp TIMESTAMP NULL)");
    db.insert("zeros", &["1, '0000-00-00', '0000-00-00'", "2, '2023-00-09', NULL", "3, '2022-05-05', NULL"]);
    let project = db.project(&keyed("zeros", &by_value("day")));
    let report = project.load("S.zeros");
    assert_warns(&report, &["`day`", "2 rows", "0000-00-00"]);
    assert_warns(&report, &["`stamp`", "1 row", "0000-00-00"]);
    assert_eq!(report["cursor"], "2022-05-05");
    assert_eq!(project.rows("SELECT * FROM S.zeros ORDER BY id"), ["1,,", "2,,", "3,2022-05-05,"]);
    let project = db.project(&keyed("zeros", "columns = { day = \"string\" }"));
    project.load("S.zeros");
    assert_eq!(project.rows("SELECT day FROM S.zeros ORDER BY id"), ["0000-00-00", "2023-00-09", "2022-05-05"]);
}

#[test]
fn types_and_a_server_at_minus_three() {
    let db = Db::on_mysql(MySqlServer::start(None, "UTC", &["--default-time-zone=-03:00"]));
    types_are_exact(&db);

    // This query cannot be a subquery, so its highest id has to be found by reading it.
    let update = "update_query = 'SELECT SQL_NO_CACHE * FROM numbered WHERE id > ?' }";
    let project = db.project(&keyed("numbered", &by_value("id").replace(" }", &format!(", {update}"))));
    db.create("numbered", "id INT");
    for id in ["1", "2", "3"] {
        db.insert("numbered", &[id]);
        assert_eq!(project.load("S.numbered")["rows"]["extracted"], 1);
    }

    db.run("CREATE TABLE noon (id INT, plain DATETIME, stamp TIMESTAMP NULL)");
    let cursors = [by_value("plain"), by_value("stamp"), "incremental = { column = \"plain\" }".to_owned()];
    let tables = [keyed("noon", &cursors[0]), keyed("noon", &cursors[1]), keyless("noon", &cursors[1])];
    let projects = tables.map(|schema| db.project(&schema));
    for (id, day) in [(1, "2024-06-09"), (2, "2024-06-10")] {
        db.insert("noon", &[&format!("{id}, '{day} 12:00:00', '{day} 12:00:00'")]);
        let (plain, stamp) = (format!("{day}T12:00:00"), format!("{day}T15:00:00Z"));
        for project in &projects {
            assert_eq!(project.load("S.noon")["rows"]["total"], id);
            let expected = [("plain", "timestamp", plain.as_str()), ("stamp", "timestamp_tz", &stamp)];
            assert_columns(project, &format!("S.noon WHERE id = {id}"), &expected);
        }
    }
    let project = db.project(&keyed("noon", &cursors[2]));
    project.load("S.noon");
    db.insert("noon", &["3, NOW, NOW"]);
    assert_eq!(project.load("S.noon")["rows"]["extracted"], 1);
}

#[test]
fn a_timestamp_in_the_repeated_hour_keeps_its_instant() {
    let db = Db::on_mysql(MySqlServer::start(None, "CET-1CEST,M3.5.0,M10.5.0/3", &[]));
    db.run("SET time_zone = '+00:00'; CREATE TABLE autumn (id INT, stamp TIMESTAMP NULL, KEY (stamp))");
    let project = db.project(&keyed("autumn", &by_value("stamp")));
    // 02:50 summer time, then 02:10 and 02:20 winter time.
    for (id, time) in [(1, "00:50"), (2, "01:10"), (3, "01:20")] {
        db.insert("autumn", &[&format!("{id}, '2024-10-27 {time}:00'")]);
        let report = project.load("S.autumn");
        assert_eq!(report["rows"]["total"], id);
        assert_eq!(report["cursor"], format!("2024-10-27T{time}:00Z"));
    }
}
