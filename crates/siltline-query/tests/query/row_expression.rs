use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use serde_json::json;
use siltline_change::{Cancel, Context, SystemClock};
use siltline_query::{QueryError, RowExpression, Verdict};
use siltline_table::{Snapshot, Storage, Table};

const SCHEMA: &str = r#"
    [tables.t]
    source = "files"
    path = "t.csv"
    formulas = { twice = "amount * 2", theirs = "S.p.name" }
    joins = [{ parent = "S.p", on = { amount = "id" } }]
    [tables.p]
    source = "files"
    path = "p.csv"
    key = ["id"]"#;

struct Fixture {
    _runtime: tokio::runtime::Runtime,
    context: Context,
    snapshot: Snapshot,
}

impl Fixture {
    /// A log that describes one file, in which `Amount` runs from 10 to 20 and `status` has a NULL.
    fn new() -> Self {
        let (folder, runtime) = (tempfile::tempdir().unwrap(), tokio::runtime::Runtime::new().unwrap());
        let context = Context {
            clock: Arc::new(SystemClock),
            runtime: runtime.handle().clone(),
            cancel: Cancel::default(),
            threads: 1,
            memory_bytes: 64 << 20,
            scratch: folder.path().join("scratch"),
        };
        let field = |(name, kind)| json!({"name": name, "type": kind, "nullable": true, "metadata": {}});
        let fields = [("Amount", "long"), ("status", "string"), ("day", "date"), ("at", "timestamp")].map(field);
        let statistics = json!({
            "numRecords": 3,
            "minValues": {"Amount": 10, "status": "open", "day": "2019-01-01", "at": "2019-01-01T00:00:00.000Z"},
            "maxValues": {"Amount": 20, "status": "paid", "day": "2019-12-31", "at": "2019-12-31T00:00:00.001Z"},
            "nullCount": {"Amount": 0, "status": 1, "day": 0, "at": 0},
        });
        let actions = [
            json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}),
            json!({"metaData": {"id": "1", "format": {"provider": "parquet", "options": {}}, "partitionColumns": [],
                "schemaString": json!({"type": "struct", "fields": fields}).to_string(), "configuration": {}}}),
            json!({"add": {"path": "a.parquet", "size": 1, "modificationTime": 0, "dataChange": true,
                "partitionValues": {}, "stats": statistics.to_string()}}),
        ];
        let table = Table::new(&Storage::local(folder.path()), "S", "t", &context);
        let log = actions.map(|action| format!("{action}\n")).concat();
        table.storage().put("_delta_log/00000000000000000000.json", log).unwrap();
        Self { snapshot: table.snapshot().unwrap().unwrap(), _runtime: runtime, context }
    }

    fn compile(&self, sql: &str) -> Result<RowExpression, QueryError> {
        let project = crate::project(SCHEMA);
        RowExpression::compile(&project, project.object("t").unwrap(), sql, self.snapshot.schema(), &self.context)
    }
}

#[test]
fn a_condition_is_true_false_or_null_and_may_use_formulas() {
    let condition = Fixture::new().compile("TWICE > 20 AND status <> 'void'").unwrap();
    assert_eq!(condition.columns().fields().iter().map(|field| field.name()).collect::<Vec<_>>(), ["Amount", "status"]);
    let status: ArrayRef = Arc::new(StringArray::from(vec![Some("paid"), Some("void"), None, None]));
    let amount: ArrayRef = Arc::new(Int64Array::from(vec![11, 11, 11, 10]));
    let batch = RecordBatch::try_from_iter([("status", status), ("Amount", amount)]).unwrap();
    assert_eq!(condition.evaluate(&batch).unwrap(), vec![Some(true), Some(false), None, Some(false)].into());
    assert_eq!(Fixture::new().compile("1 = 1").unwrap().evaluate(&batch).unwrap().true_count(), 4);
}

#[test]
fn what_is_no_condition_on_the_row_itself_is_refused() {
    let fixture = Fixture::new();
    for (sql, words) in [
        ("theirs = 'x'", "own values"),
        ("amount + 1", "true or false"),
        ("amuont > 1", "amuont"),
        ("amount > 1; SELECT 1", "cannot be read"),
        ("max(amount) > 1", "each row"),
    ] {
        let error = fixture.compile(sql).unwrap_err();
        assert!(error.is_usage() && error.to_string().contains(words), "{sql}: {error}");
    }
}

#[test]
fn statistics_decide_a_file_only_where_they_can() {
    let fixture = Fixture::new();
    for (sql, verdict) in [
        ("amount >= 10", Verdict::AllTrue),
        ("amount > 10", Verdict::Unknown),
        ("amount > 20", Verdict::AllFalse),
        ("amount BETWEEN 0 AND 30 AND day < DATE '2020-01-01'", Verdict::AllTrue),
        ("day >= current_date - INTERVAL '1 year'", Verdict::AllFalse),
        ("at > now()", Verdict::AllFalse),
        ("at > '2019-12-31 00:00:00.0015'", Verdict::Unknown),
        ("status = 'void'", Verdict::NoneTrue),
        ("status <> 'void'", Verdict::Unknown),
        ("amount > 5 AND nullif(amount, 15) > 0", Verdict::Unknown),
        ("amount % 2 = 0", Verdict::Unknown),
    ] {
        assert_eq!(fixture.compile(sql).unwrap().verdict(&fixture.snapshot.files()[0]), verdict, "{sql}");
    }
}
