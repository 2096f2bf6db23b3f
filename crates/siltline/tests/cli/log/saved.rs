//! Saved events: files that grow, arrive, break and change.

use super::events::*;
use crate::support::Project;

fn folder_project(settings: &str) -> Project {
    let table = "[tables.t]\nkey = ['id']\nincremental = { strategy = 'log', source = 'files', path = 'events' }";
    Project::new(&format!("{settings}\n[sources.files]\nurl = 'data'"), table)
}

#[test]
fn a_folder_is_read_in_the_order_of_its_numbers_and_each_file_once() {
    let project = folder_project("");
    project.silt(&["load"]).fails(1, &["no saved events"]);
    project.write("data/events/9.jsonl", format!("\u{feff}{}\r\n\r\n", create(1, "a")));
    project.write("data/events/10.jsonl", update(1, "b").to_string());
    project.write("data/events/11.jsonl.tmp", "half");
    let commit = project.load("S.t")["commit"].clone();
    assert_eq!(table(&project), ["1,b"]);
    assert_eq!(project.load("S.t")["commit"], commit);

    project.write("data/events/9.jsonl", create(1, "other").to_string());
    project.silt(&["load"]).fails(1, &["9.jsonl has changed", "--full"]);
}

#[test]
fn an_unfinished_line_waits_and_a_broken_one_stops_the_load() {
    let (saved, line) = (Saved::new("", ""), create(2, "b").to_string());
    saved.append(&[create(1, "a")]);
    saved.append_text(&line[..20]);
    saved.silt(&["load"]).ok().says(&["line 2 is unfinished"]);
    saved.append_text(&line[20..]);
    saved.load("S.t");
    saved.append_text("\nnot json\n");
    saved.try_apply(&[create(3, "c")]).fails(1, &["events.jsonl, line 3", "not valid JSON"]);
    assert_eq!(table(&saved), ["1,a", "2,b"]);
}

#[test]
fn a_replaced_file_is_read_from_its_start() {
    let saved = Saved::new("", "");
    saved.apply(&[create(1, "a")]);
    saved.write("data/events.jsonl", "");
    saved.try_apply(&[create(2, "b"), create(3, "c")]).ok().says(&["has been replaced"]);
    assert_eq!(table(&saved), ["1,a", "2,b", "3,c"]);
}

#[test]
fn a_log_larger_than_memory_takes_several_commits() {
    let (project, padding) = (folder_project("[project]\nmemory = '16MB'"), "x".repeat(2000));
    let lines = |events: &mut dyn Iterator<Item = _>| {
        events.map(|event: serde_json::Value| format!("{event}\n")).collect::<String>()
    };
    project.write("data/events/a.jsonl", lines(&mut (0..4000).map(|id| create(id, &padding))));
    project.write("data/events/b.jsonl", lines(&mut (0..4000).step_by(4).flat_map(|id| key_change(id, id + 10_000))));
    assert!(project.load("S.t")["commit"].as_u64() >= Some(2));
    let summary = project.rows("SELECT count(*), count(*) FILTER (WHERE id >= 10000), min(length(body)) FROM S.t");
    assert_eq!(summary, ["4000,1000,2000"]);
}
