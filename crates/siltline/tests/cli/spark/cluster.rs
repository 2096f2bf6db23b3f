//! A standalone master and worker, with dynamic allocation.

use std::process::Command;

use rustix::process::Signal;

use super::support::{ORDERS, load_orders, project, spark_home};
use crate::support::{Process, Project, free_port, tool};

const SETTINGS: &str = r#"
app_cores = 1
executor_memory = "512m"
driver_memory = "640m"
dynamic_allocation = true
[spark.conf]
"spark.ui.enabled" = "false"
"spark.driver.host" = "127.0.0.1"
"spark.executor.extraJavaOptions" = "-XX:TieredStopAtLevel=1"
"spark.sql.shuffle.partitions" = "3"
"#;

/// The function runs on an executor, so its folder tells where the work was done.
const VIEW: &str = r#"
[views.seen]
language = "pyspark"
script = '''
import os
from pyspark.sql.functions import lit, udf
names = "cores.max executor.memory driver.memory dynamicAllocation.enabled sql.shuffle.partitions master"
settings = " ".join(spark.conf.get("spark." + name) for name in names.split())
on_worker = udf(lambda _: str("/worker/app-" in os.getcwd()))
save(read("S.orders").select("id", "customer id", on_worker("id").alias("remote"), lit(settings).alias("settings")))
'''
"#;

fn daemon(folder: &Project, class: &str, arguments: &[&str]) -> (Process, u16) {
    let port = free_port();
    let mut command = Command::new(spark_home().join("bin/spark-class"));
    command.args(["-Dspark.master.rest.enabled=false", "-XX:TieredStopAtLevel=1"]);
    command.arg(format!("org.apache.spark.deploy.{class}")).current_dir(folder.path(""));
    command.args(["--host", "127.0.0.1", "--port", &port.to_string(), "--webui-port", "0"]).args(arguments);
    command.env("SPARK_HOME", spark_home()).env("SPARK_LOCAL_IP", "127.0.0.1").env("PYSPARK_PYTHON", tool("python"));
    (Process::serve(&mut command, port).stopped_by(Signal::TERM), port)
}

#[test]
fn every_setting_reaches_an_application_on_a_cluster() {
    let folder = Project::empty();
    let (_master, port) = daemon(&folder, "master.Master", &[]);
    let url = format!("spark://127.0.0.1:{port}");
    let work = folder.path("worker");
    let options = ["--cores", "2", "--memory", "1g", "--work-dir", work.to_str().unwrap(), &url];
    let _worker = daemon(&folder, "worker.Worker", &options);

    let project = project("", &format!("master = \"{url}\"{SETTINGS}"), &[ORDERS, VIEW].concat());
    load_orders(&project);
    project.load("S.seen");
    assert_eq!(
        project.rows("SELECT DISTINCT remote, settings FROM S.seen"),
        [format!("True,1 512m 640m true 3 {url}")]
    );
    let rows = project.rows("SELECT id, \"customer id\" FROM S.seen ORDER BY id");
    assert_eq!(rows, ["1,7", "2,9", "3,8", "4,7", "5,7", "6,7"]);

    // The worker notes the command with which it starts each executor.
    let logs = folder.files_under("worker").into_iter().filter(|path| path.ends_with("stderr"));
    let logs: Vec<_> = logs.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    assert!(matches!(&logs[..], [log] if log.contains("-Xmx512M") && log.contains(r#""--cores" "1""#)), "{logs:?}");
}
