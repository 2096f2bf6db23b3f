//! Spark views and purges on S3 storage.

use super::support::{ORDERS, applications, load_orders, project};
use crate::remote::S3;
use crate::support::tools_dir;

const SCHEMA: &str = r#"
[tables.orders.purge]
retain = "id <> 1"

[views.customers]
language = "pyspark"
script = 'save(read("S.orders").select("id", "customer id"))'
"#;

/// The connector that the tests install is older than Spark's Hadoop, and cannot read its defaults.
const OLD_CONNECTOR: &str = r#"
"spark.hadoop.parquet.hadoop.vectored.io.enabled" = "false"
"spark.hadoop.fs.s3a.connection.establish.timeout" = "30000"
"spark.hadoop.fs.s3a.connection.timeout" = "200000"
"spark.hadoop.fs.s3a.connection.request.timeout" = "0"
"spark.hadoop.fs.s3a.threads.keepalivetime" = "60"
"spark.hadoop.fs.s3a.multipart.purge.age" = "86400"
"#;

#[test]
fn views_and_purges_work_on_s3() {
    let s3 = S3::start();
    let head = format!("{}\nrewrite_engine = \"spark\"", s3.as_storage("my tables"));
    let jars = tools_dir().join("spark-s3/*");
    let settings = format!("app_cores = 1\n[spark.conf]\n\"spark.driver.extraClassPath\" = {jars:?}{OLD_CONNECTOR}");
    let project = project(&head, &settings, &[ORDERS, SCHEMA].concat());
    load_orders(&project);
    let rows = |object: &str| project.rows(&format!("SELECT id, \"customer id\" FROM {object} ORDER BY id"));

    project.load("S.customers");
    assert_eq!(rows("S.customers"), ["1,7", "2,9", "3,8", "4,7", "5,7", "6,7"]);
    let purged = project.silt(&["--json", "purge", "S.orders"]).ok();
    assert_eq!(purged.object("S.orders")["engine"], "spark");
    assert_eq!(rows("S.orders"), ["2,9", "3,8", "4,7", "5,7", "6,7"]);

    let applications = applications(&project);
    assert_eq!(applications.len(), 2);
    assert!(applications.iter().all(|(_, arguments)| !arguments.contains(S3::SECRET_KEY)));
}
