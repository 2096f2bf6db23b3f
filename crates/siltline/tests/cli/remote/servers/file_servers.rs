//! A local folder, pyftpdlib and OpenSSH.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Place, rclone};
use crate::support::{Process, free_port, run, tool};

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        std::fs::write(self.path(relative), content).unwrap();
    }

    /// Writes `key.pem` and a self-signed `certificate.pem` for 127.0.0.1.
    pub fn make_certificate(&self) {
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test \
                       -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem";
        run(Command::new(tool("openssl")).current_dir(self.path("")).args(request.split_whitespace()));
    }

    /// Has rclone serve this folder to the user `loader`, whose password is [`Ftp::PASSWORD`].
    pub fn serve(&self, arguments: &[&str]) -> (Process, u16) {
        let (mut command, port) = (rclone(), free_port());
        command.current_dir(self.path("")).env("HOME", self.path("")).arg("serve").args(arguments).arg(".");
        command.args(["--addr", &format!("127.0.0.1:{port}"), "--user", "loader", "--pass", Ftp::PASSWORD]);
        (Process::serve(&mut command, port), port)
    }
}

impl Place for Folder {
    fn source(&self) -> String {
        format!("url = {:?}", self.path("in"))
    }

    fn publish(&self, folder: &Path) {
        run(rclone().arg("sync").arg(folder).arg(self.path("in")));
    }
}

pub struct Ftp {
    pub port: u16,
    _server: Process,
    pub home: Folder,
    tls: bool,
}

impl Ftp {
    pub const PASSWORD: &str = "dummy p@ss/word";

    pub fn start() -> Self {
        Self::serve(Folder::new(), &[])
    }

    /// Takes nothing unencrypted, and shows the self-signed certificate `home/certificate.pem`.
    pub fn start_with_tls() -> Self {
        let home = Folder::new();
        home.make_certificate();
        let tls = "--tls --keyfile key.pem --certfile certificate.pem --tls-control-required --tls-data-required";
        Self::serve(home, &tls.split(' ').collect::<Vec<_>>())
    }

    /// Speaks TLS from the first byte, which pyftpdlib's command line does not offer.
    pub fn start_with_implicit_tls() -> Self {
        let script = "
import sys
from pyftpdlib import authorizers, handlers, servers
class Implicit(handlers.TLS_FTPHandler):
    certfile, keyfile, authorizer = 'certificate.pem', 'key.pem', authorizers.DummyAuthorizer()
    def handle(self):
        self.secure_connection(self.ssl_context)
    def handle_ssl_established(self):
        super().handle()
Implicit.authorizer.add_user('loader', sys.argv[2], '.')
servers.FTPServer(('127.0.0.1', int(sys.argv[1])), Implicit).serve_forever()";
        let (home, port) = (Folder::new(), free_port());
        home.make_certificate();
        let mut command = Command::new(tool("python"));
        command.current_dir(home.path("")).args(["-c", script, &port.to_string(), Self::PASSWORD]);
        Self { port, _server: Process::serve(&mut command, port), home, tls: true }
    }

    fn serve(home: Folder, tls: &[&str]) -> Self {
        let port = free_port();
        let mut command = Command::new(tool("python"));
        command.current_dir(home.path("")).args(["-m", "pyftpdlib", "-i", "127.0.0.1", "-p", &port.to_string()]);
        command.args(["-d", ".", "-u", "loader", "-P", Self::PASSWORD]).args(tls);
        Self { port, _server: Process::serve(&mut command, port), home, tls: !tls.is_empty() }
    }
}

impl Place for Ftp {
    fn source(&self) -> String {
        if self.tls {
            let (password, certificate) = (Self::PASSWORD, self.home.path("certificate.pem"));
            let options = format!("{{ user = \"loader\", password = {password:?}, ca_file = {certificate:?} }}");
            format!("url = \"ftps://127.0.0.1:{}/in\"\noptions = {options}", self.port)
        } else {
            format!("url = \"ftp://loader:dummy%20p%40ss%2Fword@127.0.0.1:{}/in\"", self.port)
        }
    }

    fn publish(&self, folder: &Path) {
        self.home.publish(folder);
    }
}

/// Has two host keys, `ed25519` and `ecdsa`, and lets in the key `user`, all in `home`.
pub struct Sftp {
    pub port: u16,
    _server: Process,
    pub home: Folder,
    user: String,
}

impl Sftp {
    pub const PASSPHRASE: &str = "dummy-passphrase";

    pub fn start() -> Self {
        let (home, port) = (Folder::new(), free_port());
        for (name, kind, passphrase) in
            [("ed25519", "ed25519", ""), ("ecdsa", "ecdsa", ""), ("user", "ed25519", Self::PASSPHRASE)]
        {
            let mut generate = Command::new(tool("ssh-keygen"));
            run(generate.args(["-q", "-a", "1", "-t", kind, "-N", passphrase, "-f"]).arg(home.path(name)));
        }
        if rustix::process::geteuid().is_root() {
            std::fs::create_dir_all("/run/sshd").unwrap();
        }
        let mut sshd = Command::new(tool("sshd"));
        sshd.args(["-D", "-f", "/dev/null", "-h"]).arg(home.path("ed25519")).arg("-h").arg(home.path("ecdsa"));
        let address = format!("ListenAddress=127.0.0.1:{port}");
        let keys = format!("AuthorizedKeysFile={}", home.path("user.pub").display());
        for option in [&address, &keys, "StrictModes=no", "PidFile=none", "Subsystem=sftp internal-sftp"] {
            sshd.args(["-o", option]);
        }
        let user = run(Command::new("id").arg("-un")).trim().to_owned();
        Self { port, _server: Process::serve(&mut sshd, port), home, user }
    }

    pub fn public_key(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.path(&format!("{name}.pub"))).unwrap().trim().to_owned()
    }

    /// The settings of a source that connects to `port`, and has these options beside the user's key.
    pub fn source_with(&self, port: u16, options: &str) -> String {
        let url = format!("sftp://{}@127.0.0.1:{port}{}", self.user, self.home.path("in").display());
        let key = format!("key_file = {:?}, key_file_pass = {:?}", self.home.path("user"), Self::PASSPHRASE);
        format!("url = {url:?}\noptions = {{ {key}, {options} }}")
    }
}

impl Place for Sftp {
    fn source(&self) -> String {
        self.source_with(self.port, &format!("host_key = {:?}", self.public_key("ed25519")))
    }

    fn publish(&self, folder: &Path) {
        self.home.publish(folder);
    }
}
