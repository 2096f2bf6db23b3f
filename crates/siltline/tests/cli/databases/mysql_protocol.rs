//! Our own side of MySQL's protocol: signing in, large rows and damaged answers.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::server::{Db, MySqlServer};
use super::{ids, keyed, project_at};
use crate::support::{Relay, tool};

const PASSWORD: &str = "longer-than-the-twenty-bytes-of-a-nonce-ü";

/// Makes a user for the method, and signs in with a wrong password, twice with the right one, and with none.
fn signs_in(db: &Db, identified: &str, options: &str) {
    let url = db.url.replace("root@", "loader@");
    let load = |password: &str| {
        project_at(&format!("{url}?password={password}&{options}"), "", &keyed("t", "")).silt(&["load"])
    };
    let create = |password: &str| {
        let identified = identified.replace('?', password);
        db.run(&format!("DROP USER IF EXISTS loader@localhost; CREATE USER loader@localhost IDENTIFIED {identified}"));
        db.run("CREATE TABLE IF NOT EXISTS t (id INT); GRANT SELECT ON t TO loader@localhost");
    };
    eprintln!("{identified} {options}");
    create(PASSWORD);
    load("wrong").fails(1, &["Access denied", "check the user and password"]);
    // The second time, the server has the password in its cache.
    load(PASSWORD).ok();
    load(PASSWORD).ok();
    // That method has no empty password.
    if !identified.contains("ed25519") {
        create("");
        load("").ok();
    }
}

#[test]
fn mysql_takes_each_kind_of_password() {
    let server = MySqlServer::start(Some(&tool("mysqld")), "UTC", &[]);
    let socket = format!("socket={}", server.socket().display());
    let db = Db::on_mysql(server);
    for method in ["caching_sha2_password", "sha256_password"] {
        for options in ["sslmode=disable", "sslmode=require", &socket] {
            signs_in(&db, &format!("WITH {method} BY '?'"), options);
        }
    }
}

#[test]
fn mariadb_takes_each_kind_of_password() {
    let db = Db::on_mysql(MySqlServer::start(None, "UTC", &["--plugin-load-add=auth_ed25519"]));
    signs_in(&db, "BY '?'", "");
    signs_in(&db, "VIA ed25519 USING PASSWORD('?')", "");

    db.run(
        "SET GLOBAL secure_auth = 0; CREATE USER old@localhost IDENTIFIED VIA mysql_old_password USING PASSWORD('a')",
    );
    let load = |url: &str| project_at(url, "", &keyed("t", "")).silt(&["load"]);
    load(&db.url.replace("root@", "old:a@")).fails(1, &["signs in by `mysql_old_password`"]);
    load(&format!("{}?sslmode=require", db.url)).fails(1, &["does not support TLS"]);
}

#[test]
fn a_row_may_fill_several_frames() {
    let db = Db::on_mysql(MySqlServer::start(None, "UTC", &["--max-allowed-packet=64M"]));
    db.create("t", "id INT PRIMARY KEY, body LONGTEXT");
    // With the ten bytes before it, the second text fills one frame exactly.
    let lengths = [0xff_ffff - 11, 0xff_ffff - 10, 2 * 0xff_ffff + 5, 250, 251, 0x1_0000];
    for (id, length) in lengths.iter().enumerate() {
        db.insert("t", &[&format!("{id}, CONCAT(REPEAT('a', {length} - 1), 'z')")]);
    }
    let project = db.project(&keyed("t", ""));
    project.load("S.t");
    let found = project.rows("SELECT octet_length(body) FROM S.t WHERE ends_with(body, 'az') ORDER BY id");
    assert_eq!(found, lengths.map(|length| length.to_string()));
}

#[test]
fn a_damaged_or_cut_answer_is_no_panic_and_no_short_table() {
    let db = Db::mariadb();
    db.create("t", "id INT PRIMARY KEY, name TEXT, price DECIMAL(8,2), at STAMP, span TIME, ratio DOUBLE");
    db.run("INSERT INTO t SELECT seq, 'name', 1.5, '2024-06-09 10:00:00.5', '-10:00', 0.5 FROM seq_1_to_9");
    let through = |relay: &Relay| {
        let url = db.url.replace(&db.port().to_string(), &relay.port.to_string());
        project_at(&url, "retries = 0\ntimeout = \"1s\"", &keyed("t", ""))
    };
    let whole = Relay::breaking(db.port(), usize::MAX);
    through(&whole).silt(&["load"]);
    let (length, mut random, mut failures) = (whole.bytes_answered(), StdRng::seed_from_u64(1), 0);
    for _ in 0..40 {
        let (at, mask) = (random.random_range(1..length), random.random_range(1..=u8::MAX));
        let cut = Relay::breaking(db.port(), at);
        let project = through(&cut);
        if project.silt(&["load"]).code == Some(0) {
            assert_eq!(ids(&project, "t"), "1 2 3 4 5 6 7 8 9", "cut at {at}");
        }
        let damaging = Relay::damaging(db.port(), at, mask);
        let outcome = through(&damaging).silt(&["load"]);
        assert!(matches!(outcome.code, Some(0 | 1)), "{mask} at {at}: {outcome:?}");
        failures += usize::from(outcome.code == Some(1));
    }
    assert!(failures > 0);
}
