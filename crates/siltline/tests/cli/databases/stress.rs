//! Writers with long and short transactions, while loads run back to back.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::client::Client;
use super::project_at;
use super::server::{Db, Product};
use crate::support::Project;

const WRITERS: u64 = 4;
const ROUNDS: usize = 4;
/// Each writer's own rows, so that writers never wait for each other.
const ROWS_EACH: u64 = 20;

fn project(url: &str, cautious: bool) -> Project {
    let define = |(name, table, strategy, column)| {
        format!(
            "[tables.{name}]\nsource = \"db\"\ntable = \"{table}\"\nkey = [\"id\"]\n\
             incremental = {{ strategy = \"{strategy}\", column = \"{column}\", cautious = {cautious} }}\n"
        )
    };
    let tables = [
        ("by_start", "accounts", "last_extract_time", "changed"),
        ("by_time", "accounts", "max_value", "changed"),
        ("by_id", "entries", "max_value", "id"),
    ];
    project_at(url, "", &tables.map(define).concat())
}

fn write(mut client: Client, writer: u64, now: &str, done: &AtomicBool) {
    let mut random = StdRng::seed_from_u64(writer);
    while !done.load(Ordering::Relaxed) {
        let id = writer * ROWS_EACH + random.random_range(1..=ROWS_EACH);
        client.run(&format!(
            "BEGIN; UPDATE accounts SET amount = amount + 1, changed = {now} WHERE id = {id}; \
             INSERT INTO accounts (amount, changed) VALUES (0, {now}); INSERT INTO entries (amount) VALUES ({id})"
        ));
        let longest = if writer == 0 { 2500 } else { 30 * writer * writer };
        std::thread::sleep(Duration::from_millis(random.random_range(0..longest)));
        client.run(if random.random_bool(0.9) { "COMMIT" } else { "ROLLBACK" });
    }
}

fn loses_nothing(db: &Db) {
    let id =
        if db.product == Product::Postgres { "id SERIAL PRIMARY KEY" } else { "id INT AUTO_INCREMENT PRIMARY KEY" };
    db.create("accounts", &format!("{id}, amount INT, changed STAMP"));
    db.create("entries", &format!("{id}, amount INT"));
    let rows = vec!["(0, '2020-01-01')"; (WRITERS * ROWS_EACH) as usize].join(", ");
    db.run(&format!("INSERT INTO accounts (amount, changed) VALUES {rows}; INSERT INTO entries (amount) VALUES (0)"));
    let projects = [project(&db.url, true), project(&db.reader(), true), project(&db.url, false)];
    let load_all = || projects.iter().for_each(|project| drop(project.silt(&["load"]).ok()));
    load_all();

    let (done, now) = (AtomicBool::new(false), db.now());
    std::thread::scope(|scope| {
        for (writer, client) in (0..WRITERS).map(|writer| (writer, db.client())) {
            let done = &done;
            scope.spawn(move || write(client, writer, now, done));
        }
        let loads = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            // One transaction is sure to span several loads, however the others fall.
            let (mut longest, commit) = db.transaction();
            longest.run(&format!(
                "INSERT INTO accounts (amount, changed) VALUES (-1, {now}); INSERT INTO entries (amount) VALUES (-1)"
            ));
            db.run(&format!(
                "INSERT INTO accounts (amount, changed) VALUES (0, {now}); INSERT INTO entries (amount) VALUES (0)"
            ));
            (0..2).for_each(|_| load_all());
            longest.run(commit);
            (0..ROUNDS).for_each(|_| load_all());
        }));
        done.store(true, Ordering::Relaxed);
        loads.unwrap();
    });

    load_all();
    let [privileged, ordinary, plain] = &projects;
    privileged.silt(&["verify"]).ok();
    ordinary.silt(&["verify"]).ok();
    let outcome = plain.silt(&["--json", "verify"]).fails(1, &[]);
    for table in ["S.by_start", "S.by_time", "S.by_id"] {
        assert!(outcome.object(table)["differences"]["missing"].as_u64().unwrap() > 0, "{}", outcome.stdout);
    }
}

#[test]
fn postgres_loses_rows_only_without_caution() {
    loses_nothing(&Db::postgres());
}

#[test]
fn mariadb_loses_rows_only_without_caution() {
    loses_nothing(&Db::mariadb());
}
