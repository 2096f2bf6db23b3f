//! Each `sslmode` encrypts and verifies as much as it says.

use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;
use std::process::Command;

use super::server::{Db, MySqlServer};
use super::{ids, project_at};
use crate::support::{Postgres, run, tool};

/// Makes the authorities `ca` and `other`, and from the first the client `loader` and `server`, for 127.0.0.1.
fn make_certificates(dir: &Path) {
    let make = |name: &str, more: &str| {
        let options = format!("req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name}");
        let files = format!("-keyout {name}.key -out {name}.crt {more}");
        run(Command::new(tool("openssl")).current_dir(dir).args(options.split(' ')).args(files.split_whitespace()));
    };
    make("ca", "");
    make("other", "");
    make("loader", "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE");
    make("server", "-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE");
}

/// `encrypted` is a query that gives 1 if its connection is.
fn modes_hold(db: &Db, certificates: &Path, encrypted: &str) {
    let schema = format!("[tables.t]\nsource = \"db\"\nquery = \"{encrypted}\"\n");
    let root = |name: &str| format!("&sslrootcert={}/{name}.crt", certificates.display());
    for (host, mode, root, expected) in [
        ("127.0.0.1", "disable", String::new(), Ok("0")),
        ("127.0.0.1", "allow", String::new(), Ok("0")),
        ("127.0.0.1", "prefer", String::new(), Ok("1")),
        ("127.0.0.1", "require", String::new(), Ok("1")),
        ("127.0.0.1", "verify-full", root("ca"), Ok("1")),
        ("localhost", "verify-ca", root("ca"), Ok("1")),
        ("localhost", "verify-full", root("ca"), Err("not valid for name")),
        ("127.0.0.1", "require", root("other"), Err("UnknownIssuer")),
        ("localhost", "verify-ca", root("other"), Err("UnknownIssuer")),
        ("127.0.0.1", "verify-full", root("absent"), Err("absent.crt")),
        ("127.0.0.1", "sometimes", String::new(), Err("verify-full")),
    ] {
        eprintln!("{host} {mode} {root}");
        let project = project_at(&format!("{}?sslmode={mode}{root}", db.url.replace("127.0.0.1", host)), "", &schema);
        match (project.silt(&["load"]), expected) {
            (outcome, Err(words)) => drop(outcome.fails(1, &[words])),
            (outcome, Ok(flag)) => {
                outcome.ok();
                assert_eq!(ids(&project, "t"), flag);
            }
        }
    }
}

#[test]
fn postgres() {
    let certificates = tempfile::tempdir().unwrap();
    make_certificates(certificates.path());
    let db = Db::on_postgres(Postgres::start_with(&["ssl=on", "ssl_ca_file=ca.crt"], |data| {
        run(Postgres::server_tool("initdb").args(["-A", "trust", "-U", "postgres", "--no-locale", "-N"]).arg(data));
        let rules = "host all postgres all trust\nhostssl all loader all cert\nhost all bound all scram-sha-256\n";
        std::fs::write(data.join("pg_hba.conf"), rules).unwrap();
        for name in ["server.crt", "server.key", "ca.crt"] {
            std::fs::copy(certificates.path().join(name), data.join(name)).unwrap();
            chown(data.join(name), Some(data.metadata().unwrap().uid()), None).unwrap();
        }
    }));
    modes_hold(&db, certificates.path(), "SELECT ssl::int AS id FROM pg_stat_ssl WHERE pid = pg_backend_pid()");

    db.run("CREATE ROLE loader LOGIN");
    let identity = format!("sslcert={0}/loader.crt&sslkey={0}/loader.key", certificates.path().display());
    let url = format!("{}?sslmode=allow&{identity}", db.url.replace("postgres@", "loader@"));
    let load = |url: &str| project_at(url, "", "[tables.t]\nsource = 'db'\nquery = 'SELECT 1 AS id'").silt(&["load"]);
    load(&url).ok();

    db.run("CREATE ROLE bound LOGIN PASSWORD 'right'");
    let url = format!("{}?channel_binding=require", db.url.replace("postgres@", "bound:right@"));
    load(&url).ok();
    load(&format!("{url}&sslmode=disable")).fails(1, &["channel binding"]);

    let db = Db::postgres();
    let project = project_at(&db.url, "options = { sslmode = \"require\" }", &super::keyed("t", ""));
    project.silt(&["load"]).fails(1, &["does not support TLS"]);
}

#[test]
fn mariadb() {
    let certificates = tempfile::tempdir().unwrap();
    make_certificates(certificates.path());
    let file = |option: &str, name: &str| format!("--ssl-{option}={}/{name}", certificates.path().display());
    let db = Db::on_mysql(MySqlServer::start(None, "UTC", &[&file("cert", "server.crt"), &file("key", "server.key")]));
    let status = "information_schema.session_status WHERE variable_name = 'Ssl_cipher'";
    modes_hold(&db, certificates.path(), &format!("SELECT variable_value <> '' AS id FROM {status}"));
}
