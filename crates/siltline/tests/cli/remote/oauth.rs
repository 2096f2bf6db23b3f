//! Google Drive, Box and OneDrive, as far as they can be tested without the real services.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::servers::{Folder, Gcs, Place, project_reading};
use crate::support::{Process, free_port, tool};

const TABLES: &str = r#"
[tables.a]
source = "files"
path = "a.csv"
[tables.b]
source = "files"
path = "a.csv"
"#;

/// Like Box, honours each refresh token once. It notes each request's fate in a file.
const TOKEN_SERVER: &str = r#"
import http.server, json, sys, urllib.parse
current = 0
class Tokens(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        global current
        form = dict(urllib.parse.parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        good = form["refresh_token"] == f"refresh-{current}"
        current += good
        with open(sys.argv[2], "a") as log:
            print(form["refresh_token"], good, file=log)
        token = {"access_token": f"access-{current}", "refresh_token": f"refresh-{current}", "expires_in": 3600}
        self.send_response(200 if good else 400)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(token if good else {"error": "invalid_grant"}).encode())
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Tokens).serve_forever()
"#;

/// rclone cannot be pointed at another Box, so a wrapper swaps in its Google Cloud Storage backend,
/// which can, and which shares all of its OAuth code with Box, Drive and OneDrive.
#[test]
fn refreshed_tokens_survive_between_runs() {
    let (gcs, files, port) = (Gcs::start(), Folder::new(), free_port());
    files.write("a.csv", "id\n1\n");
    gcs.publish(&files.path(""));
    let mut server = Command::new(tool("python"));
    let _server = Process::serve(server.args(["-c", TOKEN_SERVER, &port.to_string()]).arg(files.path("log")), port);
    let refreshes = || std::fs::read_to_string(files.path("log")).unwrap();

    let token = r#"{"access_token":"access-0","refresh_token":"refresh-0","expiry":"2020-01-01T00:00:00Z"}"#;
    let options = format!("token = '{token}', token_url = 'http://127.0.0.1:{port}/', client_id = 'dummy'");
    let mut project = project_reading(&format!("url = 'box://lake/in'\noptions = {{ {options} }}"), TABLES);
    let swap = format!("RCLONE_CONFIG_SOURCE_TYPE=gcs RCLONE_CONFIG_SOURCE_ENDPOINT={}", gcs.json_endpoint());
    project.write("rclone", format!("#!/bin/sh\nexport {swap}\nexec {:?} \"$@\"\n", tool("rclone")));
    std::fs::set_permissions(project.path("rclone"), PermissionsExt::from_mode(0o755)).unwrap();
    project.set_env("SILT_RCLONE", project.path("rclone").display());

    project.silt(&["load"]).ok();
    assert_eq!(project.rows("SELECT * FROM S.a UNION ALL SELECT * FROM S.b"), ["1", "1"]);
    assert_eq!(refreshes(), "refresh-0 True\n");

    let mut saved = project.files_under(".silt/tokens").into_iter();
    let saved = saved.find(|path| path.extension().unwrap() == "conf").unwrap();
    assert_eq!(saved.metadata().unwrap().permissions().mode() & 0o077, 0);
    let expired = std::fs::read_to_string(&saved).unwrap().replace("\"expiry\":\"2", "\"expiry\":\"1");
    std::fs::write(&saved, expired).unwrap();
    project.silt(&["load"]).ok();
    assert_eq!(refreshes(), "refresh-0 True\nrefresh-1 True\n");

    std::fs::remove_file(saved).unwrap();
    let outcome = project.silt(&["load"]).fails(1, &["invalid_grant", "rclone authorize"]);
    assert!(!format!("{outcome:?}").contains("refresh-0"));
}
