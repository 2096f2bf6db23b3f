//! The manual's examples that need `silt serve`, on ports of our own.

use std::fs::File;
use std::process::Command;

use super::sales::{self, IDS};
use crate::support::manual::exactly;
use crate::support::{Process, Project, free_port, python, run, tool, wait_until};

/// Runs a `silt serve …` line. Gives what it printed up to its address.
fn serve(project: &Project, line: &str, port: u16) -> (Process, String) {
    let address = format!("127.0.0.1:{port}");
    let arguments: Vec<&str> = line.split('#').next().unwrap().split_whitespace().skip(1).collect();
    let mut command = project.command(&arguments);
    let server =
        Process::start(command.args(["--listen", &address]).stdout(File::create(project.path("out")).unwrap()));
    let printed = || std::fs::read_to_string(project.path("out")).unwrap();
    wait_until("the server", || printed().contains(&format!("{address}\n")));
    (server, printed())
}

fn password_in(printed: &str) -> &str {
    printed.lines().find_map(|line| line.trim().strip_prefix("password: ")).unwrap()
}

#[test]
fn the_readme_and_the_server() {
    let ([invoices], [_, commands]) = (exactly("README.md", "toml"), exactly("README.md", "sh"));
    let project = sales::loaded(&invoices);
    let (commands, serving) = commands.trim_end().rsplit_once('\n').unwrap();
    let output = project.shell(commands);
    assert!(output.lines().any(|line| line.trim() == "4"), "{output}");

    let ([session], [users, request]) = (exactly("docs/server.md", "console"), exactly("docs/server.md", "sh"));
    let port = free_port();
    let on_our_port = |text: &str| text.replace("7458", &port.to_string());
    let (_server, printed) = serve(&project, serving, port);
    assert_eq!(format!("$ silt serve\n{}", printed.replace(password_in(&printed), "…")), on_our_port(&session));

    project.write("password.txt", "long enough\n");
    let token = project.shell("silt token create admin >&2; silt token create admin");
    project.shell(&users);
    project.silt(&["user", "list"]).ok().says(&["etl", "viewer"]);
    assert!(!project.shell("silt token list").contains("etl"));

    project.write("schemas/Sales.toml", invoices.replace("purge = {", "purge = { retain = 'id > 8',"));
    let answer = project.shell(&format!("unset http_proxy; TOKEN={token}{}", on_our_port(&request)));
    assert!(answer.contains("\"purge\""), "{answer}");
    wait_until("the purge", || project.rows(IDS) == ["9"]);
}

#[test]
fn sql_access() {
    let ([session], [program]) = (exactly("docs/sql-access.md", "console"), exactly("docs/sql-access.md", "python"));
    let (project, port) = (sales::loaded(""), free_port().to_string());
    let (_server, printed) = serve(&project, &format!("silt serve --pg-listen 127.0.0.1:{port}"), free_port());

    let url = session.lines().next().unwrap().strip_prefix("$ psql ").unwrap().replace("5433", &port);
    let mut psql = Command::new(tool("psql"));
    psql.args(["-X", "-A", "-v", "ON_ERROR_STOP=1", &url]).env("PGPASSWORD", password_in(&printed));
    let output = run(psql.args(session.lines().skip(1).flat_map(|line| ["-c", line.strip_prefix("silt=> ").unwrap()])));
    assert!(["Sales|orders|table", "country|text", "NO|1"].iter().all(|line| output.contains(line)), "{output}");

    let program = program.replace("5433", &port).replace("PASSWORD", password_in(&printed));
    assert_eq!(python(&format!("{program}print(*orders.columns.keys())"), &[]), "id country\n");
}
