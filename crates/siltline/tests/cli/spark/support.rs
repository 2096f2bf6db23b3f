//! Projects that find the tests' Spark, and note each application that they start.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use rustix::process::Pid;

use crate::support::{Project, python, tool};

pub fn spark_home() -> PathBuf {
    static HOME: OnceLock<String> = OnceLock::new();
    let script = "import importlib.util as u; print(u.find_spec('pyspark').submodule_search_locations[0])";
    HOME.get_or_init(|| python(script, &[])).trim().into()
}

/// `head` starts `silt.toml`, and `spark` goes under its `[spark]`.
pub fn project(head: &str, spark: &str, schema: &str) -> Project {
    let settings = format!("{head}\n[sources.files]\nurl = \"data\"\n[spark]\nhome = \"spark\"\n{spark}\n");
    let mut project = Project::new(&settings, schema);
    let home = spark_home();
    let home = home.display();
    let submit =
        format!("#!/bin/sh\necho \"$$ $*\" >> submitted\nSPARK_HOME='{home}' exec '{home}/bin/spark-submit' \"$@\"\n");
    project.write("spark/bin/spark-submit", submit);
    std::fs::set_permissions(project.path("spark/bin/spark-submit"), PermissionsExt::from_mode(0o755)).unwrap();
    // Short-lived JVMs start sooner without the optimising compiler.
    project.write("spark/conf/spark-defaults.conf", "spark.driver.defaultJavaOptions -XX:TieredStopAtLevel=1\n");
    project.set_env("SPARK_LOCAL_IP", "127.0.0.1");
    project.set_env("PYSPARK_PYTHON", tool("python").display());
    project
}

/// Each application so far: its JVM's process id, and its command line.
pub fn applications(project: &Project) -> Vec<(Pid, String)> {
    let parse = |line: &str| {
        let (id, arguments) = line.split_once(' ').unwrap();
        (Pid::from_raw(id.parse().unwrap()).unwrap(), arguments.to_owned())
    };
    std::fs::read_to_string(project.path("submitted")).unwrap_or_default().lines().map(parse).collect()
}

/// A process that has ended and only waits to be reaped does not count.
pub fn is_running(process: Pid) -> bool {
    let state = std::fs::read_to_string(format!("/proc/{}/stat", process.as_raw_nonzero()));
    state.is_ok_and(|state| !state.contains(") Z "))
}

#[track_caller]
pub fn assert_no_scratch(project: &Project) {
    let mut files = project.files_under("warehouse");
    files.retain(|path| path.iter().any(|part| part == "_spark" || part == "_scratch"));
    assert_eq!(files, Vec::<PathBuf>::new());
}

pub const ORDERS: &str = r#"
[tables.orders]
source = "files"
path = "orders.csv"
key = ["id"]
incremental = { update_file = "changes.csv" }
"#;

/// Orders 1 to 3 lie in a file that also holds a replaced row; 2 and 4 in a second; 5 and 6 in a third.
pub fn load_orders(project: &Project) {
    const HEADER: &str = "id,customer id,placed,at\n";
    let rows = "1,7,1500-03-01,1850-01-01 00:00:00.000001\n2,7,2025-01-02,\n3,8,2025-01-03,2025-01-03 10:00:00\n";
    project.write("data/orders.csv", format!("{HEADER}{rows}"));
    project.load("S.orders");
    for changes in ["2,9,2025-02-02,\n4,7,1582-10-10,1582-10-10 12:00:00\n", "5,7,2025-03-01,\n6,7,2025-03-02,\n"] {
        project.write("data/changes.csv", format!("{HEADER}{changes}"));
        project.load("S.orders");
    }
}
