//! Rows that commit after later ones have been loaded.

use std::process::Command;

use super::server::Db;
use super::{assert_warns, by_value, keyed, project_at};
use crate::support::{Postgres, Project, run, wait_until};

const COLUMNS: &str = "id INT NOT NULL PRIMARY KEY, mark STAMP";
const WAYS: [&str; 3] = ["by_start", "by_time", "by_id"];

/// One source table under each kind of cursor.
fn project_for(url: &str, table: &str) -> Project {
    let cursors = ["incremental = { column = \"mark\" }".to_owned(), by_value("mark"), by_value("id")];
    let define =
        |(name, cursor)| format!("[tables.{name}]\nsource = \"db\"\ntable = \"{table}\"\nkey = [\"id\"]\n{cursor}\n");
    project_at(url, "", &WAYS.iter().zip(cursors).map(define).collect::<String>())
}

#[track_caller]
fn load_to_total(project: &Project, total: u64) {
    let outcome = project.silt(&["--json", "load"]).ok();
    for way in WAYS {
        assert_eq!(outcome.object(&format!("S.{way}"))["rows"]["total"], total, "{}", outcome.stdout);
    }
}

/// Lets more time pass than the re-reading of ties covers.
fn outlast_ties() {
    std::thread::sleep(std::time::Duration::from_millis(2100));
}

pub fn arrive(db: &Db, url: &str, table: &str) {
    db.create(table, COLUMNS);
    db.insert(table, &["0, '2020-01-01 00:00:00'"]);
    let (loaded_before, first_load) = (project_for(url, table), project_for(url, table));
    load_to_total(&loaded_before, 1);
    let (mut slow, commit) = db.transaction();
    slow.run(&format!("INSERT INTO {table} VALUES (1, {})", db.now()));
    outlast_ties();
    db.insert(table, &["2, NOW"]);
    for project in [&loaded_before, &first_load, &loaded_before, &first_load] {
        load_to_total(project, 2);
    }
    slow.run(commit);
    for project in [&loaded_before, &first_load] {
        load_to_total(project, 3);
    }
}

#[test]
fn postgres_shows_an_ordinary_role_enough() {
    let db = Db::postgres();
    db.run("CREATE ROLE reader LOGIN; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader");
    let url = db.url.replace("postgres@", "reader@");
    arrive(&db, &url, "late");

    // Once the transaction has gone, the cursor catches up.
    let project = project_for(&url, "late");
    project.silt(&["load"]).ok();
    let report = project.load("S.by_id");
    assert_eq!(report["rows"]["extracted"], 0);
    assert_eq!(report["warnings"].as_array().unwrap().len(), 0, "{report:#}");

    db.run("REVOKE SELECT ON pg_locks FROM PUBLIC; REVOKE EXECUTE ON FUNCTION pg_export_snapshot FROM PUBLIC");
    let report = project.silt(&["--json", "load", "--full"]).ok().object("S.by_time");
    assert_warns(&report, &["pg_locks", "15m"]);
}

#[test]
fn mariadb_names_the_missing_grant_and_looks_back() {
    let db = Db::mariadb();
    let url = db.reader();
    arrive(&db, &url, "late");
    let project = project_for(&url, "late");
    project.silt(&["check"]).ok().says(&["PROCESS", "15m"]);
    assert_warns(&project.load("S.by_time"), &["PROCESS", "15m"]);
}

#[test]
fn a_transaction_stays_open_when_it_is_prepared() {
    let db = Db::postgres();
    db.create("late", COLUMNS);
    db.insert("late", &["0, '2020-01-01 00:00:00'"]);
    let project = project_for(&db.reader(), "late");
    load_to_total(&project, 1);
    let (mut slow, _) = db.transaction();
    slow.run("INSERT INTO late VALUES (1, now())");
    outlast_ties();
    db.insert("late", &["2, NOW"]);
    load_to_total(&project, 2);
    slow.run("PREPARE TRANSACTION 'slow'");
    drop(slow);
    load_to_total(&project, 2);
    load_to_total(&project, 2);
    db.run("COMMIT PREPARED 'slow'");
    load_to_total(&project, 3);
}

#[test]
fn a_lagging_replica_loses_nothing() {
    let db = Db::postgres();
    db.create("late", COLUMNS);
    let replica = Postgres::start_with(&[], |data| {
        let mut copy: Command = Postgres::server_tool("pg_basebackup");
        run(copy.args(["-R", "-N", "-c", "fast", "-d", &db.url, "-D"]).arg(data));
    });
    let replayed = |rows: &str| wait_until("the replica", || replica.sql("SELECT count(*) FROM late") == rows);
    db.insert("late", &["0, '2020-01-01 00:00:00'"]);
    replayed("1");
    let project = project_for(&replica.url(), "late");
    // Without the default lookback, only the replica's own signs protect these rows.
    let schema = std::fs::read_to_string(project.path("schemas/S.toml")).unwrap();
    project.write(
        "schemas/S.toml",
        schema.replace("\"mark\" }", "\"mark\", lookback = \"1s\" }").replace("\"id\" }", "\"id\", lookback = 0 }"),
    );
    load_to_total(&project, 1);

    let (mut slow, commit) = db.transaction();
    slow.run("INSERT INTO late VALUES (1, now())");
    outlast_ties();
    db.insert("late", &["2, NOW"]);
    replayed("2");
    replica.sql("SELECT pg_wal_replay_pause()");
    wait_until("the pause", || replica.sql("SELECT pg_get_wal_replay_pause_state()") == "paused");
    slow.run(commit);
    db.insert("late", &["3, NOW"]);
    outlast_ties();
    load_to_total(&project, 2);
    load_to_total(&project, 2);
    replica.sql("SELECT pg_wal_replay_resume()");
    replayed("4");
    load_to_total(&project, 4);
}

#[test]
fn a_row_that_commits_during_an_extraction_arrives_next_time() {
    let db = Db::postgres();
    db.create("racing", COLUMNS);
    db.insert("racing", &["1, NOW"]);
    let query = "SELECT * FROM racing WHERE pg_advisory_xact_lock_shared(7) IS NOT NULL";
    let cursor = r#"{ strategy = "max_value", column = "mark", update_query = "SELECT * FROM racing WHERE mark > ?" }"#;
    let project = db.project(&format!(
        "[tables.racing]\nsource = \"db\"\nkey = [\"id\"]\nquery = \"{query}\"\nincremental = {cursor}\n"
    ));
    db.run("SELECT pg_advisory_lock(7)");
    std::thread::scope(|scope| {
        let load = scope.spawn(|| project.load("S.racing"));
        wait_until("the extraction", || db.run("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1");
        db.insert("racing", &["2, NOW", "3, NOW + interval '30 seconds'"]);
        db.run("SELECT pg_advisory_unlock(7)");
        assert_eq!(load.join().unwrap()["rows"]["total"], 1);
    });
    assert_eq!(project.load("S.racing")["rows"]["total"], 3);
}

#[test]
#[cfg(target_os = "linux")]
fn sqlite_stays_behind_its_writer() {
    let db = Db::sqlite();
    db.create("late", COLUMNS);
    db.insert("late", &["0, '2020-01-01 00:00:00'"]);
    let project = db.project(&keyed("late", "incremental = { column = \"mark\" }"));
    project.load("S.late");
    let (mut slow, commit) = db.transaction();
    slow.run("INSERT INTO late VALUES (1, CURRENT_TIMESTAMP)");
    outlast_ties();
    assert_eq!(project.load("S.late")["rows"]["total"], 1);
    slow.run(commit);
    let rows = &project.load("S.late")["rows"];
    assert_eq!([&rows["extracted"], &rows["total"]], [1, 2]);
}

#[test]
fn an_open_transaction_costs_tables_with_nothing_new_no_commit() {
    for db in [Db::postgres(), Db::mariadb()] {
        db.create("late", COLUMNS);
        db.insert("late", &["0, '2020-01-01 00:00:00'"]);
        let project = project_for(&db.url, "late");
        // So each table goes by what the one before it was told.
        project.write("silt.toml", format!("[sources.db]\nurl = {:?}\nmax_connections = 1\n", db.url));
        load_to_total(&project, 1);
        let (mut slow, commit) = db.transaction();
        slow.run(&format!("INSERT INTO late VALUES (1, {})", db.now()));
        let outcome = project.silt(&["--json", "load"]).ok();
        assert_eq!(["S.by_time", "S.by_id"].map(|table| outcome.object(table)["commit"].clone()), [0, 0]);
        outlast_ties();
        db.insert("late", &["2, NOW"]);
        load_to_total(&project, 2);
        load_to_total(&project, 2);
        slow.run(commit);
        load_to_total(&project, 3);
    }
}
