//! Credentials, host keys, broken connections and odd folders.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::process::Stdio;

use super::servers::{Azure, Folder, Ftp, Place, S3, Sftp, project_reading};
use crate::support::{Outcome, Process, Project, Relay, python, wait_until};

const FOLDER_TABLE: &str = "[tables.t]\nsource = \"files\"\npath = \"t\"\n";

fn publish_one_row(place: &impl Place) {
    let files = Folder::new();
    files.write("t/a.csv", "id\n1\n");
    place.publish(&files.path(""));
}

fn load_from(source: &str) -> Outcome {
    project_reading(source, FOLDER_TABLE).silt(&["--json", "load"])
}

#[track_caller]
fn loads_one_row(project: &Project) {
    assert_eq!(project.load("S.t")["rows"]["total"], 1);
}

#[track_caller]
fn hides(outcome: Outcome, secret: &str) {
    assert!(!format!("{outcome:?}").contains(secret), "{outcome:?}");
}

/// About 6 MB in each file, which is more than a block of a bucket, and more than is spooled in memory.
fn publish_large_files(place: &impl Place) {
    let script = "
import hashlib, sys, pyarrow, pyarrow.csv, pyarrow.parquet
ids = range(6000)
table = pyarrow.table({'id': ids, 'noise': ['x' + hashlib.shake_128(b'%d' % i).hexdigest(500) for i in ids]})
pyarrow.csv.write_csv(table, sys.argv[1] + '/a.csv')
pyarrow.parquet.write_table(table, sys.argv[1] + '/a.parquet', compression='none', row_group_size=2000)";
    let files = Folder::new();
    python(script, &[files.path("").to_str().unwrap()]);
    place.publish(&files.path(""));
}

fn loads_large_files(source: &str) {
    let table = |name| format!("[tables.{name}s]\nsource = \"files\"\npath = \"a.{name}\"\n");
    let project = project_reading(&format!("retries = 8\n{source}"), &(table("csv") + &table("parquet")));
    project.silt(&["load"]).ok();
    let agreeing = "SELECT count(*), sum(c.id) FROM S.csvs c JOIN S.parquets p ON c.id = p.id AND c.noise = p.noise";
    assert_eq!(project.rows(agreeing), ["6000,17997000"]);
}

#[test]
fn s3_credentials_come_from_options_or_the_environment_and_never_show() {
    let s3 = S3::start();
    publish_one_row(&s3);
    let mut project = project_reading("url = \"s3://lake/in\"", FOLDER_TABLE);
    project.set_env("AWS_ENDPOINT_URL", s3.endpoint());
    project.set_env("AWS_ACCESS_KEY_ID", S3::ACCESS_KEY);
    project.set_env("AWS_SECRET_ACCESS_KEY", S3::SECRET_KEY);
    loads_one_row(&project);

    project.set_env("AWS_SESSION_TOKEN", "a-stray-session-token");
    hides(project.silt(&["load"]).fails(1, &["s3://lake/in/t"]), "a-stray-session-token");
    project.write("silt.toml", format!("[sources.files]\n{}", s3.source()));
    loads_one_row(&project);

    let wrong_key = s3.source().replace(S3::SECRET_KEY, "another-secret");
    hides(load_from(&wrong_key).fails(1, &["access was denied", "SignatureDoesNotMatch"]), "another-secret");
    load_from(&s3.source().replace("lake", "pond")).fails(1, &["the bucket `pond` does not exist"]);
    load_from(&s3.source().replace("region", "regoin")).fails(1, &["no option `regoin`", "region"]);
    load_from(&s3.source().replace("http://", "")).fails(1, &["`endpoint` must be a URL"]);
    load_from(&s3.source().replace(S3::ACCESS_KEY, "dummy\\nkey")).fails(1, &["`access_key_id` holds"]);
}

#[test]
fn azure_takes_a_connection_string() {
    let azure = Azure::start();
    publish_one_row(&azure);
    let text = format!("AccountName={};AccountKey={};BlobEndpoint={};", Azure::ACCOUNT, Azure::KEY, azure.endpoint());
    let source = format!("url = \"az://lake/in\"\noptions = {{ connection_string = {text:?} }}");
    loads_one_row(&project_reading(&source, FOLDER_TABLE));
    hides(load_from(&source.replace(Azure::KEY, "d3Jvbmcga2V5")).fails(1, &["access was denied"]), "d3Jvbmcga2V5");
    load_from(&source.replace("lake", "pond")).fails(1, &["the bucket `pond` does not exist"]);
}

#[test]
fn s3_downloads_resume_and_a_silent_server_times_out() {
    let s3 = S3::start();
    publish_large_files(&s3);
    let through = |relay: &Relay| s3.source().replace(&s3.endpoint(), &format!("http://127.0.0.1:{}", relay.port));
    let relay = Relay::breaking(s3.port, 3 << 20);
    loads_large_files(&through(&relay));
    assert!(relay.breaks() >= 2);

    let relay = Relay::stalled(s3.port);
    let source = format!("timeout = \"1s\"\nretries = 1\n{}", through(&relay));
    load_from(&source).fails(1, &["cannot reach s3://lake/in/t", "timed out"]);
}

#[test]
fn sftp_downloads_resume() {
    let sftp = Sftp::start();
    publish_large_files(&sftp);
    let relay = Relay::breaking(sftp.port, 4 << 20);
    loads_large_files(&sftp.source_with(relay.port, &format!("host_key = {:?}", sftp.public_key("ed25519"))));
    assert!(relay.breaks() >= 2);
}

#[test]
fn sftp_checks_the_host_key() {
    let sftp = Sftp::start();
    publish_one_row(&sftp);
    let mut project = project_reading(&sftp.source_with(sftp.port, ""), FOLDER_TABLE);
    project.set_env("HOME", project.path("home").display());
    project.silt(&["load"]).fails(1, &["host key is not known", "ssh-keyscan"]);

    project.write("home/.ssh/known_hosts", format!("[127.0.0.1]:1 {}\n", sftp.public_key("ecdsa")));
    project.silt(&["load"]).fails(1, &["host key is not known"]);

    // Not the kind of key that is tried first.
    project.write("home/.ssh/known_hosts", format!("[127.0.0.1]:{} {}\n", sftp.port, sftp.public_key("ecdsa")));
    loads_one_row(&project);

    let another_key = sftp.source_with(sftp.port, &format!("host_key = {:?}", sftp.public_key("user")));
    hides(load_from(&another_key).fails(1, &["not the expected one"]), Sftp::PASSPHRASE);
}

#[test]
fn an_sftp_link_in_a_circle_is_refused_and_doubles_nothing() {
    let sftp = Sftp::start();
    publish_one_row(&sftp);
    symlink(".", sftp.home.path("in/t/again")).unwrap();
    load_from(&sftp.source()).fails(1, &["folders deep", "skip_links"]);
    let source = sftp.source().replace("host_key", "skip_links = true, host_key");
    loads_one_row(&project_reading(&source, FOLDER_TABLE));
}

#[test]
fn ftp_says_what_is_wrong() {
    let ftp = Ftp::start();
    let wrong_password = ftp.source().replace("dummy%20p", "mistaken");
    hides(load_from(&wrong_password).fails(1, &["530", "check the user"]), "mistaken");
    load_from(&ftp.source().replace("ftp://", "ftps://")).fails(1, &["does not offer this kind of TLS"]);
    load_from(&(ftp.source() + "\noptions = { pasword = \"x\" }")).fails(1, &["no option `pasword`"]);

    let mut project = project_reading(&ftp.source(), FOLDER_TABLE);
    project.set_env("SILT_RCLONE", project.path("no-rclone").display());
    project.silt(&["load"]).fails(1, &["rclone, which was not found", "install"]);
}

#[test]
fn ftps_checks_the_certificate() {
    let ftps = Ftp::start_with_tls();
    let mut project = project_reading(&ftps.source().replace("ca_file", "} # "), FOLDER_TABLE);
    project.set_env("RCLONE_NO_CHECK_CERTIFICATE", "true");
    project.silt(&["load"]).fails(1, &["x509", "ca_file"]);
}

#[test]
fn ftps_may_be_implicit() {
    let ftps = Ftp::start_with_implicit_tls();
    publish_one_row(&ftps);
    let source = ftps.source().replace("ca_file", "implicit_tls = true, ca_file");
    loads_one_row(&project_reading(&source, FOLDER_TABLE));
}

#[test]
fn sftp_takes_a_key_as_text_or_a_password() {
    let sftp = Sftp::start();
    publish_one_row(&sftp);
    let source = sftp.source().replace(&format!("key_file = {:?}", sftp.home.path("user")), "key_pem = '${KEY}'");
    let mut project = project_reading(&source, FOLDER_TABLE);
    project.set_env("KEY", std::fs::read_to_string(sftp.home.path("user")).unwrap());
    loads_one_row(&project);

    let (_server, port) = sftp.home.serve(&["sftp", "--key", "ecdsa"]);
    let url = format!("sftp://loader:${{PASSWORD}}@127.0.0.1:{port}/~/in");
    let source = format!("url = {url:?}\noptions = {{ host_key = {:?} }}", sftp.public_key("ecdsa"));
    let mut project = project_reading(&source, FOLDER_TABLE);
    project.set_env("PASSWORD", Ftp::PASSWORD);
    loads_one_row(&project);
    project.set_env("PASSWORD", "mistaken");
    hides(project.silt(&["load"]).fails(1, &["unable to authenticate", "check the user"]), "mistaken");
}

#[test]
fn many_files_share_max_connections() {
    let ftp = Ftp::start();
    (0..40).for_each(|id| ftp.home.write(&format!("in/t/{}/{id}.csv", id % 8), format!("id\n{id}\n")));
    let relay = Relay::breaking(ftp.port, usize::MAX);
    let source = ftp.source().replace(&format!(":{}/", ftp.port), &format!(":{}/", relay.port));
    let project = project_reading(&format!("max_connections = 1\n{source}"), FOLDER_TABLE);
    assert_eq!(project.load("S.t")["rows"]["total"], 40);
    // rclone may still be putting a connection back when the next request comes.
    assert!(relay.connections() <= 2, "{}", relay.connections());
}

/// The command lines of a process's descendants, by process id.
#[cfg(target_os = "linux")]
fn descendants(id: &str) -> Vec<(String, String)> {
    let threads = std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
    let children = lists.collect::<String>();
    let family = |child: &str| [vec![(child.to_owned(), command_line(child))], descendants(child)].concat();
    children.split_whitespace().flat_map(family).collect()
}

#[cfg(target_os = "linux")]
fn command_line(id: &str) -> String {
    std::fs::read_to_string(format!("/proc/{id}/cmdline")).unwrap_or_default()
}

#[cfg(target_os = "linux")]
#[test]
fn rclone_has_no_secret_on_its_command_line_and_ends_with_a_killed_load() {
    let ftp = Ftp::start();
    let relay = Relay::stalled(ftp.port);
    let source = ftp.source().replace(&format!(":{}/", ftp.port), &format!(":{}/", relay.port));
    let project = project_reading(&source, FOLDER_TABLE);
    let load = Process::start(project.command(&["load"]).stdout(Stdio::null()));
    wait_until("rclone to connect", || relay.connections() > 0);

    let children = descendants(&load.child.id().to_string());
    assert!(children.iter().any(|(_, line)| line.contains("rcd")), "{children:?}");
    assert!(!children.iter().any(|(_, line)| line.contains("pass") || line.contains("dummy")), "{children:?}");
    drop(load);
    wait_until("rclone to end", || children.iter().all(|(id, line)| command_line(id) != *line));
}

#[test]
fn a_local_folder_may_hold_links_and_names_in_any_encoding() {
    let project = Project::with_files(&format!("{FOLDER_TABLE}incremental = {{ strategy = \"last_extract_time\" }}"));
    project.write("elsewhere/b.csv", "id\n2\n");
    project.write("data/t/caf\\xE9.csv", "id\n3\n");
    std::fs::write(project.path("data/t").join(OsStr::from_bytes(b"caf\xE9.csv")), "id\n1\n").unwrap();
    symlink(project.path("elsewhere"), project.path("data/t/linked")).unwrap();
    symlink(".", project.path("data/t/circle")).unwrap();
    symlink("gone.csv", project.path("data/t/broken.csv")).unwrap();

    project.silt(&["load"]).ok().says(&["broken link", "broken.csv"]);
    assert_eq!(project.load("S.t")["rows"]["extracted"], 0);
    let expected = ["1,t/caf\\xE9.csv", "2,t/linked/b.csv", "3,t/caf\\x5CxE9.csv"];
    assert_eq!(project.rows("SELECT id, _file FROM S.t ORDER BY id"), expected);
}
