//! Each `sslmode` encrypts and verifies as much as it says.

use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;
use std::process::Command;

use super::server::{Db, MySqlServer};
use super::{ids, project_at};
use crate::support::{Postgres, run, tool};

/// Makes `ca.crt`, `other.crt`, and `server.crt` with `server.key`, signed by the first for 127.0.0.1.
fn make_certificates(dir: &Path) {
    let make = |name: &str, more: &str| {
        let options = format!("req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name}");
        let files = format!("-keyout {name}.key -out {name}.crt {more}");
        run(Command::new(tool("openssl")).current_dir(dir).args(options.split(' ')).args(files.split_whitespace()));
    };
    make("ca", "");
    make("other", "");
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
    let db = Db::on_postgres(Postgres::start_with(&["ssl=on"], |data| {
        run(Postgres::server_tool("initdb").args(["-A", "trust", "-U", "postgres", "--no-locale", "-N"]).arg(data));
        for name in ["server.crt", "server.key"] {
            std::fs::copy(certificates.path().join(name), data.join(name)).unwrap();
            chown(data.join(name), Some(data.metadata().unwrap().uid()), None).unwrap();
        }
    }));
    modes_hold(&db, certificates.path(), "SELECT ssl::int AS id FROM pg_stat_ssl WHERE pid = pg_backend_pid()");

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
