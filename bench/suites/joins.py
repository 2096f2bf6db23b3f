"""TPC-H `lineitem`, `orders` and `customer` over declared joins: a query with and without DDM, and stage 3."""

from pathlib import Path

from harness import Bench, Rows, Trial, connect, relation, rows_of
from harness.case import Case, Measurement
from harness.project import Project, Run

QUERY = """
    SELECT c_mktsegment, count(*) AS lines, sum(l_extendedprice * (1 - l_discount)) AS revenue
    FROM lineitem JOIN orders ON l_orderkey = o_orderkey JOIN customer ON o_custkey = c_custkey
    GROUP BY c_mktsegment"""

TABLES = {
    "lineitem": """key = ["l_orderkey", "l_linenumber"]
        incremental = { update_file = "changes.parquet" }
        joins = [{ parent = "S.orders", on = { l_orderkey = "o_orderkey" } }]""",
    "orders": """key = ["o_orderkey"]
        joins = [{ parent = "S.customer", on = { o_custkey = "c_custkey" } }]""",
    "customer": 'key = ["c_custkey"]',
}


def schema(optimized: bool) -> str:
    common = f'source = "files"\noptimized = {str(optimized).lower()}'
    return "".join(f'[tables.{name}]\npath = "{name}.parquet"\n{common}\n{own}\n' for name, own in TABLES.items())


def loaded(bench: Bench, name: str) -> Project:
    project = bench.project(name, schema(optimized=True))
    for table in TABLES:
        project.link(f"data/{table}.parquet", bench.tpch(table, 1))
    project.silt("load")
    return project


def with_duckdb(trial: Trial, folder: str) -> Rows:
    connection = connect()
    for table in TABLES:
        connection.execute(f"CREATE VIEW {table} AS FROM '{folder}/{table}/v1/*.parquet'")
    for _ in trial.runs():
        with trial.timed():
            connection.execute(f"CREATE OR REPLACE TABLE result AS {QUERY}")
    return rows_of(connection.table("result"))


def time_query(bench: Bench, case: Case, project: Project, label: str, optimized: bool) -> None:
    project.write("schemas/S.toml", schema(optimized))
    result = project.folder / "result.parquet"
    runs = [project.silt("query", QUERY, "--output", str(result)) for _ in range(bench.options.runs)]
    rows = rows_of(relation(f"FROM '{result}'"))
    case.record(label, Measurement(min(run.seconds for run in runs), max(run.peak_bytes for run in runs), rows))
    joins = project.silt("query", f"EXPLAIN {QUERY}", "--format", "csv").stdout.count("JoinDdmExec")
    case.figure("joins on join DDM", joins, at_least=2 if optimized else None, at_most=None if optimized else 0)


def stage_3(run: Run) -> Measurement:
    [seconds] = (stage["seconds"] for stage in run.report()["stages"] if stage["name"] == "post_load")
    return Measurement(seconds, run.peak_bytes, None)


def changes(bench: Bench, lineitem: Path, number: int) -> Path:
    query = f"""SELECT * REPLACE ((l_quantity + 1)::DECIMAL(15, 2) AS l_quantity) FROM '{lineitem}'
        ORDER BY hash(l_orderkey, l_linenumber, {number}) LIMIT 1000"""
    return bench.derived(f"{lineitem.stem}-changes-{number}.parquet", query)


def run(bench: Bench) -> None:
    if bench.options.silt is None:
        return
    if case := bench.case("query", "revenue by market segment, over 6 million lines"):
        project = loaded(bench, "query")
        time_query(bench, case, project, "not optimized", optimized=False)
        time_query(bench, case, project, "silt", optimized=True)
        case.peer("DuckDB", with_duckdb, project.table("S.lineitem").parent)
        case.faster_than("not optimized", 2)
        case.faster_than("DuckDB")

    if case := bench.case("stage-3", "stage 3 of 6 million lines, and of 1,000 changed ones"):
        project = loaded(bench, "stage-3")
        full, increments = [], []
        for number in range(bench.options.runs):
            full.append(stage_3(project.silt("--json", "load", "--full", "S.lineitem")))
            project.link("data/changes.parquet", changes(bench, bench.tpch("lineitem", 1), number))
            increments.append(stage_3(project.silt("--json", "load", "S.lineitem")))
        case.record("full load", min(full, key=lambda stage: stage.seconds))
        case.record("increment", min(increments, key=lambda stage: stage.seconds))
        case.time_over("full load", at_most=0.1, label="increment")
