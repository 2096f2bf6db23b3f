//! Our own side of MySQL's protocol: signing in, and large rows.

use super::server::{Db, MySqlServer};
use super::{keyed, project_at};
use crate::support::tool;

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
