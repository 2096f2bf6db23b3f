//! The pages, in Chromium.

use std::process::Command;

use super::{Server, append, script, shop};
use crate::support::{Project, run, tool, tools_dir};

fn play(name: &str, server: &Server) {
    let mut command = Command::new(tool("node"));
    command.arg(script("browser.cjs")).args([name, &server.url, &server.password]);
    assert_eq!(
        run(command.env("CHROMIUM", tool("chromium")).env("NODE_PATH", tools_dir().join("node_modules"))),
        "ok\n"
    );
}

#[test]
fn from_a_new_table_to_a_purge_and_a_plan() {
    let project = Project::empty();
    project.write("silt.toml", "# Kept by hand.\n[sources.files]\nurl = \"data\"\n");
    project.write("data/invoices.csv", "id,issued_on,amount\n1,2001-01-01,10\n2,2002-01-01,20\n3,2999-01-01,30\n");
    play("journey", &Server::start(&project, &[]));

    assert_eq!(project.rows("SELECT id, doubled FROM Sales.invoices"), ["3,60"]);
    let written = |file| std::fs::read_to_string(project.path(file)).unwrap();
    let table = "[tables.invoices]\nsource = \"files\"\npath = \"invoices.csv\"\nkey = [\"id\"]\n";
    let rest = "formulas = { doubled = \"amount * 2\" }\n\n[tables.invoices.purge]\nwindow = { column = \"issued_on\", keep = \"7y\" }\n";
    assert_eq!(written("schemas/Sales.toml"), format!("{table}{rest}"));
    let settings = written("silt.toml");
    for part in ["# Kept by hand.\n", "[plans.nightly]\ntype = \"purge\"\n", "every = \"1y\"", "always_compact = true"]
    {
        assert!(settings.contains(part) && !settings.contains("schedule"), "{settings}");
    }
}

#[test]
fn markup_in_names_and_values_shows_as_text() {
    let markup = "<img src=x onerror=alert(1)>";
    let project = shop(&format!(
        r#"
[tables."a&lt;b' onfocus='alert(1)"]
source = "files"
path = "markup.csv"
key = ["{markup}"]
load_filter = "'</textarea>{markup}' <> ''"
purge = {{ retain = "\"{markup}\" <> ''" }}
[views.broken]
script = "SELECT \"</textarea>{markup}\" FROM S.orders"
"#
    ));
    project.write("data/markup.csv", format!("{markup},other\n{markup},</script><script>alert(1)</script>\n"));
    append(
        &project,
        "silt.toml",
        &format!("[plans.\"{markup}\"]\nevery = \"1y\"\n[sources.\"{markup}\"]\nurl = \"{markup}\"\n"),
    );
    project.silt(&["plan", "run", markup]).fails(1, &["S.broken"]);
    let server = Server::start(&project, &[]);
    server.add_user(&project, "viewer");
    play("markup", &server);
}
