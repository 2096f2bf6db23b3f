//! A throwaway PostgreSQL server on loopback.

use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;

use super::{Process, free_port, run, tool, wait_until};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    pub port: u16,
    _server: Process,
    _dir: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        Self::start_with(&[], |data| {
            let options = ["-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync"];
            run(Self::server_tool("initdb").args(options).arg(data));
        })
    }

    /// `prepare` fills the data folder; `settings` are `name=value`.
    pub fn start_with(settings: &[&str], prepare: impl FnOnce(&Path)) -> Self {
        let dir = tempfile::tempdir().unwrap();
        if rustix::process::geteuid().is_root() {
            chown(dir.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let data = dir.path().join("data");
        prepare(&data);
        let port = free_port();
        let mut command = Self::server_tool("postgres");
        command.arg("-D").arg(&data).args(["-h", "127.0.0.1", "-k", "", "-F", "-p", &port.to_string()]);
        for setting in ["wal_level=logical", "max_prepared_transactions=4"].iter().chain(settings) {
            command.args(["-c", setting]);
        }
        let server = Process::serve(&mut command, port).stopped_by(Signal::QUIT);
        let mut probe = Command::new(tool("pg_isready"));
        probe.args(["-q", "-h", "127.0.0.1", "-p", &port.to_string()]);
        wait_until("PostgreSQL", || probe.status().unwrap().success());
        Self { port, _server: server, _dir: dir }
    }

    /// A PostgreSQL program, run as the owner of the data folder.
    pub fn server_tool(name: &str) -> Command {
        let mut command = Command::new(tool(name));
        command.current_dir("/");
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    pub fn psql(&self) -> Command {
        let mut command = Command::new(tool("psql"));
        command.args(["-X", "-q", "-A", "-t", "-v", "ON_ERROR_STOP=1", &self.url()]);
        command
    }

    /// Runs SQL, and gives the rows as lines of `|`-separated values.
    pub fn sql(&self, sql: &str) -> String {
        run(self.psql().args(["-c", sql])).trim_end().to_owned()
    }
}
