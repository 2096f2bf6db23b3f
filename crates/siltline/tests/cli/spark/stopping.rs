//! Spark does not outlive its job.

use std::process::Stdio;

use rustix::process::{Pid, Signal};

use super::support::{applications, assert_no_scratch, is_running, project};
use crate::support::{Process, Project, wait_until};

const ENDLESS: &str = r#"
[views.endless]
language = "pyspark"
script = '''
import os, time
save(spark.range(3))
with open("python.tmp", "w") as file:
    file.write(str(os.getpid()))
os.rename("python.tmp", "python")
time.sleep(3600)
'''
"#;

/// Signals `silt` once its script has saved rows, and gives the script's process.
fn interrupt(project: &Project, signal: Signal) -> Pid {
    let mut silt = Process::start(project.command(&["load"]).stdout(Stdio::null()));
    wait_until("the script", || {
        assert!(silt.child.try_wait().unwrap().is_none(), "silt ended");
        project.path("python").exists()
    });
    silt.signal(signal);
    assert!(!silt.child.wait().unwrap().success());
    let id = std::fs::read_to_string(project.path("python")).unwrap();
    std::fs::remove_file(project.path("python")).unwrap();
    Pid::from_raw(id.parse().unwrap()).unwrap()
}

#[test]
fn killing_or_cancelling_the_job_stops_the_application() {
    let project = project("", "app_cores = 1", ENDLESS);
    let script = interrupt(&project, Signal::KILL);
    wait_until("Spark to end", || !is_running(script) && !is_running(applications(&project)[0].0));
    assert!(!project.files_under("warehouse/tables/S/endless/_spark").is_empty());

    let script = interrupt(&project, Signal::INT);
    assert!(!is_running(applications(&project)[1].0));
    wait_until("the script to end", || !is_running(script));
    // The killed job's files have gone too.
    assert_no_scratch(&project);
    assert!(project.files_under("warehouse/tables/S/endless/_delta_log").is_empty());
    project.silt(&["jobs"]).ok().says(&["interrupted"]);
}
