//! MinIO, Azurite and the Google Cloud Storage emulator.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::{Place, rclone};
use crate::support::{Process, free_port, run, tool, wait_until};

/// A server with one bucket, which rclone reaches as an outside client.
pub trait Bucket {
    const SCHEME: &str;

    /// As Siltline and `deltalake` both take them.
    fn settings(&self) -> Vec<(&'static str, String)>;

    /// An rclone that knows the server as `server:`.
    fn client(&self) -> Command;

    fn url(&self, folder: &str) -> String {
        format!("{}://lake/{folder}", Self::SCHEME)
    }

    /// The settings as an inline TOML table.
    fn options(&self) -> String {
        let pairs: Vec<_> = self.settings().iter().map(|(name, value)| format!("{name} = \"{value}\"")).collect();
        format!("{{ {} }}", pairs.join(", "))
    }

    /// Copies a folder of the bucket to a local one.
    fn download(&self, folder: &str, to: &Path) {
        run(self.client().args(["sync", &format!("server:lake/{folder}")]).arg(to));
    }
}

impl<T: Bucket> Place for T {
    fn source(&self) -> String {
        format!("url = \"{}\"\noptions = {}", self.url("in"), self.options())
    }

    fn publish(&self, folder: &Path) {
        run(self.client().args(["sync", "--checksum", "--transfers", "16"]).arg(folder).arg("server:lake/in"));
    }
}

fn client_with(settings: &[(&str, &str)]) -> Command {
    let mut command = rclone();
    command.envs(settings.iter().map(|(name, value)| (format!("RCLONE_CONFIG_SERVER_{name}"), value)));
    command
}

fn make_bucket(server: &impl Bucket) {
    wait_until("a bucket", || server.client().args(["mkdir", "server:lake"]).output().unwrap().status.success());
}

pub struct S3 {
    pub port: u16,
    _server: Process,
    _dir: TempDir,
}

impl S3 {
    pub const ACCESS_KEY: &str = "dummy-access-key";
    pub const SECRET_KEY: &str = "dummy-secret-key";

    pub fn start() -> Self {
        Self::serve(|dir, address| {
            let mut minio = Command::new(tool("minio"));
            minio.env_clear().env("HOME", dir).envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")]);
            minio.envs([("MINIO_ROOT_USER", Self::ACCESS_KEY), ("MINIO_ROOT_PASSWORD", Self::SECRET_KEY)]);
            minio.arg("server").arg(dir.join("data")).args(["--address", address]);
            minio
        })
    }

    /// rclone's own S3 server, which takes a conditional put and ignores the condition.
    pub fn without_conditions() -> Self {
        Self::serve(|dir, address| {
            let mut server = rclone();
            let keys = format!("{},{}", Self::ACCESS_KEY, Self::SECRET_KEY);
            server.env("HOME", dir).args(["serve", "s3", "--addr", address, "--auth-key", &keys]).arg(dir);
            server
        })
    }

    fn serve(command: impl FnOnce(&Path, &str) -> Command) -> Self {
        let (dir, port) = (tempfile::tempdir().unwrap(), free_port());
        let process = Process::serve(&mut command(dir.path(), &format!("127.0.0.1:{port}")), port);
        let server = Self { port, _server: process, _dir: dir };
        make_bucket(&server);
        server
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The `[project]` table of a project whose tables are in this folder of the bucket.
    pub fn as_storage(&self, folder: &str) -> String {
        format!("[project]\nstorage = \"{}\"\nstorage_options = {}\n", self.url(folder), self.options())
    }
}

impl Bucket for S3 {
    const SCHEME: &str = "s3";

    fn settings(&self) -> Vec<(&'static str, String)> {
        vec![
            ("endpoint", self.endpoint()),
            ("region", "us-east-1".into()),
            ("access_key_id", Self::ACCESS_KEY.into()),
            ("secret_access_key", Self::SECRET_KEY.into()),
        ]
    }

    fn client(&self) -> Command {
        client_with(&[
            ("TYPE", "s3"),
            ("PROVIDER", "Minio"),
            ("ENDPOINT", &self.endpoint()),
            ("ACCESS_KEY_ID", Self::ACCESS_KEY),
            ("SECRET_ACCESS_KEY", Self::SECRET_KEY),
        ])
    }
}

pub struct Azure {
    port: u16,
    _server: Process,
    _dir: TempDir,
}

impl Azure {
    pub const ACCOUNT: &str = "dummy";
    pub const KEY: &str = "ZHVtbXkgYWNjb3VudCBrZXk=";

    pub fn start() -> Self {
        let (dir, port) = (tempfile::tempdir().unwrap(), free_port());
        let mut azurite = Command::new(tool("azurite-blob"));
        azurite.current_dir(dir.path()).env("AZURITE_ACCOUNTS", format!("{}:{}", Self::ACCOUNT, Self::KEY));
        azurite.args(["--blobHost", "127.0.0.1", "--blobPort", &port.to_string(), "--silent"]);
        azurite.args(["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]);
        let server = Self { port, _server: Process::serve(&mut azurite, port), _dir: dir };
        make_bucket(&server);
        server
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}/{}", self.port, Self::ACCOUNT)
    }
}

impl Bucket for Azure {
    const SCHEME: &str = "az";

    fn settings(&self) -> Vec<(&'static str, String)> {
        vec![("endpoint", self.endpoint()), ("account_name", Self::ACCOUNT.into()), ("account_key", Self::KEY.into())]
    }

    fn client(&self) -> Command {
        let endpoint = self.endpoint();
        client_with(&[("TYPE", "azureblob"), ("ENDPOINT", &endpoint), ("ACCOUNT", Self::ACCOUNT), ("KEY", Self::KEY)])
    }
}

/// The emulator has only Google's JSON API, and Siltline speaks the XML API, so `gcs_xml_front.py`
/// stands between them. This tests Siltline's side against our reading of the XML API, and neither
/// Google's sign-in nor its conditional writes.
pub struct Gcs {
    emulator_port: u16,
    front_port: u16,
    _servers: [Process; 2],
    _dir: TempDir,
}

impl Gcs {
    pub fn start() -> Self {
        let (dir, emulator_port) = (tempfile::tempdir().unwrap(), free_port());
        let mut emulator = Command::new(tool("gcp-storage-emulator"));
        emulator.current_dir(dir.path()).args(["start", "-H", "127.0.0.1", "-M", "--default-bucket", "lake"]);
        let emulator = Process::serve(emulator.args(["--port", &emulator_port.to_string()]), emulator_port);
        let front_port = free_port();
        let mut front = Command::new(tool("python"));
        front.args(["-c", include_str!("gcs_xml_front.py"), &front_port.to_string(), &emulator_port.to_string()]);
        Self { emulator_port, front_port, _servers: [emulator, Process::serve(&mut front, front_port)], _dir: dir }
    }

    pub fn json_endpoint(&self) -> String {
        format!("http://127.0.0.1:{}/storage/v1/", self.emulator_port)
    }
}

impl Bucket for Gcs {
    const SCHEME: &str = "gs";

    fn settings(&self) -> Vec<(&'static str, String)> {
        vec![("endpoint", format!("http://127.0.0.1:{}", self.front_port)), ("bearer_token", "dummy-token".into())]
    }

    fn client(&self) -> Command {
        client_with(&[("TYPE", "gcs"), ("ENDPOINT", &self.json_endpoint()), ("ANONYMOUS", "true")])
    }
}
