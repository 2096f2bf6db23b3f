//! Two jobs in local mode, a full one and an incremental one, over every kind of script.

use serde_json::Value;

use super::support::{applications, assert_no_scratch, is_running, project};
use crate::support::{Outcome, Project, manual, python};

const SETTINGS: &str = r#"
app_cores = 1
driver_memory = "600m"
conf = { "spark.siltline.test.password" = "${TEST_PASSWORD}", "spark.sql.shuffle.partitions" = "2" }
"#;
const PASSWORD: &str = "s3cret = \\ é: #1";

const SCHEMA: &str = r#"
[tables.invoices]
source = "files"
path = "invoices.csv"
key = ["id"]
incremental = { update_file = "changes.csv" }
load_filter = "amount > 10"

[tables.priced]
source = "files"
path = "invoices.csv"
formulas = { doubled = "amount * 2" }

[tables."odd [types]"]
source = "files"
path = "types.parquet"

[aliases.bills]
of = "S.invoices"

[views.recent]
language = "pyspark"
script = 'save(read("S.invoices"))'
key = ["id"]
incremental = { script = '''
df = read("S.invoices")
df = df.filter("ModifiedDate > ?")
save(df)
''' }

[views.newest]
language = "sparksql"
script = "SELECT invoices.id, '?' AS mark FROM s.INVOICES -- why not S.recent?"
incremental = { strategy = "max_value", column = "id", script = "SELECT id, '?' AS mark FROM S.invoices WHERE id > ?;" }

[views.every_way]
language = "pyspark"
script = 'save(read("S.bills").select("id"))'
[views.every_way.incremental]
strategy = "max_value"
column = "id"
script = '''
from pyspark.sql.functions import expr
rows = spark.sql("SELECT id FROM S.bills WHERE id > ?").where("id > ? AND '?' <> 'x'").filter(expr("id > ?"))
save(rows)
'''

[views.fragile]
language = "pyspark"
script = 'save(read("S.invoices"))'
key = ["id"]
incremental = { script = "x = 1\nraise ValueError('not today')" }

[views.chained]
language = "sparksql"
script = "WITH recent AS (SELECT 1 AS one) SELECT sum(amount * one) AS total FROM S.recent AS r CROSS JOIN recent"

[views.formulas]
language = "pyspark"
script = 'save(read("S.priced").selectExpr("id", "doubled", "NULL AS later", "INTERVAL 2 DAYS AS span"))'

[views.types]
language = "sparksql"
script = "SELECT * FROM S.`odd [types]`"

[views.nothing]
language = "pyspark"
script = 'save(read("S.invoices").select("id").limit(0))'

[views.settings]
language = "pyspark"
script = '''
import os
get = spark.conf.get
same = get("spark.siltline.test.password") == os.environ["TEST_PASSWORD"]
names = ["spark.master", "spark.driver.memory", "spark.sql.session.timeZone", "spark.driver.defaultJavaOptions"]
save(spark.range(1).selectExpr(f"'{' '.join(map(get, names))} {same}' AS seen"))
'''
"#;

/// A view's name, language and script, and what its error must hold.
const FAILING: [(&str, &str, &str, &[&str]); 10] = [
    ("column", "pyspark", "df = read('S.invoices')\nsave(df.select(\"nope\"))", &["line 2", "`nope`"]),
    ("syntax", "pyspark", "x = 1\n\ndef f(:\n  pass", &["line 3", "SyntaxError"]),
    ("unsaved", "pyspark", "read('S.invoices')", &["never called `save`"]),
    ("twice", "pyspark", "save(spark.range(1))\nsave(spark.range(1))", &["line 2", "called before"]),
    ("placeholder", "pyspark", "save(spark.range(1).filter('id > ?'))", &["line 1", "`?`", "`incremental`"]),
    ("computed", "pyspark", "save(read('S.' + 'priced'))", &["line 1", "\"S.priced\"", "whole name"]),
    ("secret", "pyspark", "raise KeyError(1, __import__('os').environ['TEST_TOKEN'])", &["line 1", "KeyError"]),
    (
        "function",
        "pyspark",
        "from pyspark.sql.functions import udf\n@udf\ndef f(x):\n    return 1 // 0\nsave(spark.range(1).select(f('id')))",
        &["line 4", "ZeroDivisionError"],
    ),
    ("runtime", "sparksql", "SELECT id,\n  1 / (id - 1) AS x FROM S.invoices", &["line 2", "Division by zero"]),
    ("same_name", "sparksql", "SELECT 1 AS a, 2 AS A", &["more than one column"]),
];

const WRITE_TYPES: &str = r#"
import sys, pyarrow as pa, pyarrow.parquet as pq
from datetime import date, datetime
from decimal import Decimal
old, gap, new = datetime(1, 1, 2, 3, 4, 5, 6), datetime(1582, 10, 10, 12), datetime(2026, 3, 8, 2, 30, 0, 999999)
nested = pa.struct([("when", pa.timestamp("us")), ("a b", pa.list_(pa.decimal128(5, 2)))])
pq.write_table(pa.table({
    "id": pa.array([1, 2, 3, 4], pa.int32()),
    "unit price": pa.array([Decimal("12345678901234567890.123456789012345678"), Decimal(-1), Decimal(0), None], pa.decimal128(38, 18)),
    "small.one": pa.array([Decimal("0.10"), Decimal("-9.99"), None, None], pa.decimal128(3, 2)),
    "day": [date(1, 1, 1), date(1582, 10, 10), date(1899, 12, 31), None],
    "wall": pa.array([old, gap, new, None], pa.timestamp("us")),
    "instant": pa.array([old, gap, new, None], pa.timestamp("us", "UTC")),
    "text": ["", "ü\n'", " ", None],
    "bytes": [b"\0\xff", b"", None, None],
    "ratio": [0.1, float("inf"), -1e300, None],
    "flag": [True, False, None, None],
    "nested": pa.array([{"when": gap, "a b": [Decimal("1.50"), None]}, {"when": None, "a b": []}, {}, None], nested),
    "tags": pa.array([[("k", 1), ("l", None)], [], None, None], pa.map_(pa.string(), pa.int64())),
}), sys.argv[1])
"#;

const COMPARE_TYPES: &str = r#"
import os, sys, deltalake, pyarrow as pa, pyarrow.parquet as pq
table, view = deltalake.DeltaTable(sys.argv[2]), deltalake.DeltaTable(sys.argv[3])
assert table.schema().to_json() == view.schema().to_json(), (table.schema(), view.schema())
rows = pa.table(deltalake.QueryBuilder().register("t", view).execute("select * from t order by id").read_all())
assert rows.to_pylist() == pq.read_table(sys.argv[1]).to_pylist(), rows.to_pylist()
os._exit(0)
"#;

fn with_every_view() -> Project {
    let head = "[project]\ntimezone = \"America/New_York\"\n[sources.unused]\nurl = \"postgres://u:${TEST_TOKEN}@127.0.0.1/d\"";
    let mut project = project(head, SETTINGS, SCHEMA);
    project.set_env("TEST_PASSWORD", PASSWORD);
    project.set_env("TEST_TOKEN", "hunter2hunter2");
    let failing = FAILING.map(|(name, language, script, _)| {
        format!("[views.{name}]\nlanguage = \"{language}\"\nscript = {}\n", Value::from(script))
    });
    project.write("schemas/Failing.toml", failing.concat());
    project.write("data/invoices.csv", "id,amount,ModifiedDate\n1,10,2020-01-01 10:00:00\n2,20,2020-01-02 10:00:00\n");
    python(WRITE_TYPES, &[project.path("data/types.parquet").to_str().unwrap()]);
    project
}

fn sorted(project: &Project, select: &str) -> Vec<String> {
    project.rows(&format!("{select} ORDER BY 1"))
}

#[track_caller]
fn assert_fails(outcome: &Outcome, view: &str, words: &[&str]) {
    let report = outcome.object(view);
    let error = report["error"].as_str().unwrap_or_default();
    assert_eq!(report["status"], "failed", "{report:#}");
    assert!(words.iter().all(|word| error.contains(word)), "{view} lacks one of {words:?}: {error}");
    assert!(error.lines().count() <= 2 && !error.contains("org.apache"), "{error}");
}

fn assert_only_these_failed(outcome: &Outcome, prefix: &str) {
    for object in outcome.json()["objects"].as_array().unwrap() {
        assert!(object["status"] == "succeeded" || object["name"].as_str().unwrap().starts_with(prefix), "{object:#}");
    }
}

#[test]
fn scripts_run_in_full_and_incrementally_in_one_application_per_job() {
    let project = with_every_view();
    let full = project.silt(&["--json", "load"]).fails(1, &[]);
    assert_only_these_failed(&full, "Failing.");
    for (name, _, _, words) in FAILING {
        assert_fails(&full, &format!("Failing.{name}"), words);
    }
    let [shown] = manual::exactly("docs/spark.md", "text");
    assert_fails(&full, "Failing.column", &shown.split('…').map(str::trim).collect::<Vec<_>>());
    assert!(!format!("{full:?}").contains("hunter2"));
    let [(process, arguments)] = &applications(&project)[..] else { panic!("not one application") };
    assert!(!is_running(*process) && !arguments.contains("s3cret"));
    assert_no_scratch(&project);

    // A view sees the row that the load filter hides.
    assert_eq!(sorted(&project, "SELECT id, amount FROM S.recent"), ["1,10", "2,20"]);
    assert_eq!(project.rows("SELECT total FROM S.chained"), ["30"]);
    assert_eq!(sorted(&project, "SELECT * FROM S.formulas"), ["1,20,,INTERVAL '2' DAY", "2,40,,INTERVAL '2' DAY"]);
    assert_eq!(project.rows("SELECT count(id) FROM S.nothing"), ["0"]);
    assert_eq!(
        project.rows("SELECT * FROM S.settings"),
        ["local[1] 600m America/New_York -XX:TieredStopAtLevel=1 True"]
    );
    let paths =
        [project.path("data/types.parquet"), project.table_path("S.odd [types]"), project.table_path("S.types")];
    python(COMPARE_TYPES, &paths.each_ref().map(|path| path.to_str().unwrap()));

    // Both rows were stamped long before the views ran, and row 2 replaces one that stays in its file.
    project.write("data/changes.csv", "id,amount,ModifiedDate\n2,25,2020-02-01 10:00:00\n3,30,2020-02-02 10:00:00\n");
    let targets = ["S.invoices", "S.recent", "S.newest", "S.every_way", "S.fragile", "S.chained"];
    let incremental = project.silt(&[&["--json", "load"], &targets[..]].concat()).fails(1, &[]);
    assert_only_these_failed(&incremental, "S.fragile");
    assert_eq!(applications(&project).len(), 2);
    let recent = incremental.object("S.recent");
    assert_eq!((&recent["load"], &recent["rows"]["extracted"]), (&"incremental".into(), &2.into()), "{recent:#}");
    assert_eq!(sorted(&project, "SELECT id, amount FROM S.recent"), ["1,10", "2,25", "3,30"]);
    assert_eq!(project.outside_rows("S.newest"), ["1,?", "2,?", "3,?"]);
    assert_eq!(sorted(&project, "SELECT * FROM S.every_way"), ["1", "2", "3"]);
    assert_eq!(project.rows("SELECT total FROM S.chained"), ["65"]);

    assert_fails(&incremental, "S.fragile", &["the incremental script, line 2", "ValueError: not today"]);
    assert_eq!(sorted(&project, "SELECT id, amount FROM S.fragile"), ["1,10", "2,20"]);
    let cursor = full.object("S.fragile")["cursor"].as_str().unwrap().to_owned();
    project.silt(&["--json", "status", "S.fragile"]).ok().says(&[&cursor]);
    assert_no_scratch(&project);
}
