//! The job history, and jobs that are stopped or killed.

use std::fs::File;
use std::process::Stdio;

use rustix::process::Signal;

use super::*;
use crate::support::{Process, wait_until};

fn job(project: &Project, id: &str) -> Value {
    project.silt(&["--json", "jobs", id]).json()
}

/// Starts job 2, and holds the table's lock so that the job keeps running.
fn held_up_load(project: &Project) -> (File, Process) {
    let lock = File::open(project.table_path("S.t").join("_lock")).unwrap();
    lock.lock().unwrap();
    project.write("data/u.csv", "id\n2\n");
    let load = Process::start(project.command(&["load"]).stdout(Stdio::null()).stderr(Stdio::null()));
    wait_until("the job to show as running", || job(project, "2")["objects"][0]["status"] == "running");
    (lock, load)
}

#[test]
fn the_history_holds_each_report_with_its_stages() {
    let project = loaded("", "id\n1\n");
    let report = project.silt(&["--json", "load", "--full"]).ok().json();
    assert_eq!(job(&project, "2"), report);
    let stages: Vec<_> =
        report["stages"].as_array().unwrap().iter().map(|stage| stage["name"].as_str().unwrap()).collect();
    assert_eq!(stages, ["extraction", "transformation", "post_load"]);
    let listed = project.silt(&["--json", "jobs"]).ok().json();
    assert_eq!((&listed["jobs"][0]["type"], &listed["jobs"][1]["type"]), (&"full".into(), &"incremental".into()));
    project.silt(&["jobs", "2"]).ok().says(&["S.t", "extraction", "succeeded"]);
    project.silt(&["jobs", "3"]).fails(2, &["no job 3"]);
}

#[test]
fn a_killed_job_reads_as_interrupted() {
    let project = loaded("", "id\n1\n");
    let (lock, load) = held_up_load(&project);
    drop((load, lock));
    assert_eq!(job(&project, "2")["status"], "interrupted");
    assert_eq!(counts(&project.load("S.t"), ["inserted", "total"]), [1, 2]);
}

#[test]
fn a_signal_cancels_the_job_and_changes_nothing() {
    let project = loaded("", "id\n1\n");
    let (_lock, mut load) = held_up_load(&project);
    load.signal(Signal::TERM);
    assert_eq!(load.child.wait().unwrap().code(), Some(1));
    let report = job(&project, "2");
    assert_eq!((&report["status"], &report["error"]), (&"interrupted".into(), &"the job was cancelled".into()));
    assert_eq!(all_rows(&project), ["1"]);
}

#[test]
fn a_broken_history_does_not_stop_a_load() {
    let project = loaded("", "id\n1\n");
    project.write(".silt/history.db", "not a database ".repeat(1000));
    project.write("data/u.csv", "id\n2\n");
    project.silt(&["load"]).ok().says(&["history was damaged"]);
    assert_eq!(job(&project, "1")["status"], "succeeded");

    std::fs::remove_file(project.path(".silt/history.db")).unwrap();
    project.write(".silt/history.db/in-the-way", "");
    project.write("data/u.csv", "id\n3\n");
    project.silt(&["load"]).ok().says(&["not recorded"]);
    assert_eq!(all_rows(&project), ["1", "2", "3"]);
}
