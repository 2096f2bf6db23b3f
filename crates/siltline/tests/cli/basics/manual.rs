//! The manual says what the code does. `SILT_UPDATE_DOCS=1` writes the generated pages anew.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use siltline_jobs::project::{self, Environment};

use crate::support::{Project, run, silt_binary};

fn root() -> PathBuf {
    // Tests run in their crate's folder.
    PathBuf::from("../..")
}

fn read(page: &str) -> String {
    fs::read_to_string(root().join(page)).unwrap()
}

fn pages() -> Vec<String> {
    let names =
        fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names
        .filter(|name| name.ends_with(".md"))
        .map(|name| format!("docs/{name}"))
        .chain(["README.md".to_owned()])
        .collect()
}

/// The language and text of each fenced block.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')).collect()
}

#[track_caller]
fn assert_generated(page: &str, expected: &str) {
    if std::env::var_os("SILT_UPDATE_DOCS").is_some() {
        fs::write(root().join(page), expected).unwrap();
    }
    assert!(read(page) == expected, "{page} is out of date: run this test with SILT_UPDATE_DOCS=1");
}

#[test]
fn the_command_reference_is_the_help() {
    let folder = Project::empty();
    let mut page =
        "# Commands\n\nThis page is generated from `silt --help`. The global options go before or after any command.\n"
            .to_owned();
    let mut pending = vec![Vec::<String>::new()];
    while let Some(command) = pending.pop() {
        let arguments: Vec<&str> = command.iter().map(String::as_str).chain(["-h"]).collect();
        let help = run(folder.command(&arguments).env("COLUMNS", "110"));
        let is_shown = |part: &&str| command.is_empty() || !part.starts_with("Global options:");
        let text = help.trim_end().split("\n\n").filter(is_shown).collect::<Vec<_>>().join("\n\n");
        page += &format!("\n## {}\n\n```text\n{text}\n```\n", format!("silt {}", command.join(" ")).trim_end());
        let listed = help.split("\n\n").find_map(|part| part.strip_prefix("Commands:\n")).unwrap_or_default();
        let names = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let names = names.filter(|name| !["", "help"].contains(name));
        pending.extend(names.rev().map(|name| [command.clone(), vec![name.to_owned()]].concat()));
    }
    assert_generated("docs/commands.md", &page);
}

/// What a JSON Schema allows, in words, and the table of settings that it leads to, if any.
fn describe<'a>(schema: &'a Value, root: &'a Value) -> (String, Option<&'a Value>) {
    if let Some(reference) = schema["$ref"].as_str() {
        return describe(root.pointer(&reference[1..]).unwrap(), root);
    }
    if let Some(choices) = schema["anyOf"].as_array().or(schema["allOf"].as_array()) {
        return describe(&choices[0], root);
    }
    if let Some(values) = schema["enum"].as_array() {
        return (
            values.iter().map(|value| format!("`{}`", value.as_str().unwrap())).collect::<Vec<_>>().join(", "),
            None,
        );
    }
    let types = schema["type"].as_array().map_or_else(|| vec![&schema["type"]], |types| types.iter().collect());
    let types: Vec<&str> = types.iter().filter_map(|name| name.as_str()).filter(|name| *name != "null").collect();
    let words = match (&types[..], schema["format"].as_str()) {
        (["array"], _) => {
            let (item, settings) = describe(&schema["items"], root);
            return (format!("list of {item}"), settings);
        }
        (["object"], _) if schema["properties"].is_object() => return ("settings".to_owned(), Some(schema)),
        (["object"], _) if schema["additionalProperties"].is_object() => {
            let (entry, settings) = describe(&schema["additionalProperties"], root);
            return (format!("{entry} by name"), settings);
        }
        (["object"], _) => "values by name",
        (_, Some("silt-duration")) => "duration",
        (_, Some("silt-size")) => "size",
        (["string"], _) => "text",
        (["integer"], _) => "number",
        (["boolean"], _) => "`true`, `false`",
        (["string", "integer"], _) => "duration or number",
        _ => panic!("no words for {schema}"),
    };
    (words.to_owned(), None)
}

/// A table of these settings, then one for each group within them. What was listed before is only named.
fn list_settings(page: &mut String, path: &str, settings: &Value, root: &Value, listed: &mut Vec<(String, Value)>) {
    let (mut rows, mut repeated, mut groups) = (String::new(), Vec::new(), Vec::new());
    for (name, schema) in settings["properties"].as_object().unwrap() {
        let entry = (name.clone(), schema.clone());
        if listed.contains(&entry) && path == "views.NAME" {
            repeated.push(format!("`{name}`"));
            continue;
        }
        listed.push(entry);
        let (words, group) = describe(schema, root);
        let is_required = settings["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
        let meaning = schema["description"].as_str().unwrap_or_else(|| panic!("`{name}` has no description"));
        rows += &format!("| `{name}` | {words} | {meaning}{} |\n", if is_required { " Required." } else { "" });
        let inner = format!("{path}.{name}{}", if words.ends_with("by name") { ".NAME" } else { "" });
        groups.extend(group.map(|group| (inner.trim_start_matches('.').to_owned(), group)));
    }
    if !path.is_empty() {
        *page += &format!("\n### `{path}`\n\n| Setting | Value | Meaning |\n|---|---|---|\n{rows}");
    }
    if !repeated.is_empty() {
        *page += &format!("\nAs for tables: {}.\n", repeated.join(", "));
    }
    groups.into_iter().for_each(|(path, group)| list_settings(page, &path, group, root, listed));
}

#[test]
fn the_settings_reference_is_the_json_schema() {
    let mut page =
        "# Settings\n\nThis page is generated from `silt json-schema`. [Projects](projects.md) explains how \
                    values are written.\n"
            .to_owned();
    for (argument, file) in [("project", "silt.toml"), ("schema", "schemas/NAME.toml")] {
        let schema = Project::empty().silt(&["json-schema", argument]).ok().json();
        page += &format!("\n## {file}\n");
        list_settings(&mut page, "", &schema, &schema, &mut Vec::new());
    }
    assert_generated("docs/settings.md", &page);
}

/// The problems of an example, but for those that come from its being an excerpt.
fn problems_of(example: &str) -> Vec<String> {
    // Settings before any header belong to a table.
    let (mut settings, mut schema) = (String::new(), "[tables.excerpt]\n".to_owned());
    let mut is_in_schema = true;
    for line in example.lines().map(str::trim_start) {
        let is_header = |names: &[&str]| {
            line.starts_with('[') && names.iter().any(|name| line.trim_start_matches('[').starts_with(name))
        };
        if is_header(&["project", "sources", "spark", "plans"]) {
            is_in_schema = false;
        } else if is_header(&["tables", "views", "aliases"]) {
            is_in_schema = true;
        }
        if is_in_schema { &mut schema } else { &mut settings }.extend([line, "\n"]);
    }
    let files = [("silt.toml", settings.as_str()), ("schemas/Sales.toml", schema.as_str())];
    let loaded = project::Project::load_with(Project::empty().dir.path(), &Environment::default(), &files);
    let of_excerpts = [
        "unknown source",
        "unknown object",
        "unknown schema",
        "cannot read",
        "is not set",
        "` is missing",
        "needs a `key`",
    ];
    let problems = loaded.err().into_iter().flat_map(|error| error.problems);
    let is_real = |problem: &project::Problem| !of_excerpts.iter().any(|words| problem.message.contains(words));
    problems.filter(is_real).map(|problem| problem.to_string()).collect()
}

#[test]
fn every_toml_example_is_accepted() {
    assert_eq!(problems_of("[tables.t]\nkeys = ['id']").len(), 1);
    let mut problems = Vec::new();
    for page in pages() {
        for (_, example) in blocks(&read(&page)).into_iter().filter(|(language, _)| *language == "toml") {
            problems.extend(problems_of(example).iter().map(|problem| format!("{page}: {problem}")));
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn the_readme_lists_every_page_and_every_link_leads_somewhere() {
    let mut faults = Vec::new();
    for page in pages() {
        if page != "README.md" && !read("README.md").contains(&format!("]({page})")) {
            faults.push(format!("README.md does not list {page}"));
        }
        let text = read(&page);
        let prose = text.split("```").step_by(2);
        let links = prose.flat_map(|part| part.split("](").skip(1)).filter_map(|rest| rest.split([')', '#']).next());
        let is_broken =
            |link: &&str| !link.contains("://") && !root().join(&page).parent().unwrap().join(link).exists();
        faults.extend(links.filter(is_broken).map(|link| format!("{page} links to {link}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn getting_started_runs_as_written() {
    let page = read("docs/getting-started.md");
    let (_, tutorial) = page.split_once("## A first project").unwrap();
    let tutorial = blocks(tutorial.split("## From a database").next().unwrap());
    let of = |wanted| tutorial.iter().filter(move |(language, _)| *language == wanted).map(|(_, text)| *text);
    let binary = silt_binary();
    let path = format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let folder = Project::empty();
    let output = run(Command::new("sh")
        .arg("-ec")
        .arg(of("sh").collect::<String>())
        .env("PATH", path)
        .current_dir(folder.dir.path()));
    let mut rest = output.as_str();
    assert!(of("text").count() > 0);
    for shown in of("text") {
        rest = rest
            .split_once(shown)
            .unwrap_or_else(|| panic!("the page shows\n{shown}\nand the commands gave\n{output}"))
            .1;
    }
}
