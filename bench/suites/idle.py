"""A load of 200 PostgreSQL tables in which nothing is new, beside the bare queries."""

from functools import partial

from harness import Bench, BenchError, Run, Trial, postgres, psql

CREATE = """CREATE TABLE t{0} AS SELECT n AS id, 'row ' || n AS name,
    timestamp '2020-01-01' + n * interval '1 minute' AS updated_at FROM generate_series(1, 1000) AS n"""
TABLE = """[tables.t{0}]
source = "shop"
table = "t{0}"
key = ["id"]
incremental = {{ strategy = "{1}", column = "updated_at" }}
"""


def bare_queries(trial: Trial, url: str, tables: int) -> None:
    import psycopg2

    for _ in trial.runs():
        with trial.timed(), psycopg2.connect(url) as connection, connection.cursor() as cursor:
            for table in range(tables):
                cursor.execute(f"SELECT * FROM t{table} WHERE updated_at >= '2020-01-01 16:40:00'")
                cursor.fetchall()


def expect_no_change(run: Run) -> None:
    for loaded in run.report()["objects"]:
        if loaded["load"] != "incremental" or loaded["rows"]["inserted"] or loaded["rows"]["updated"]:
            raise BenchError(f"an idle load reported {loaded}")


def run(bench: Bench) -> None:
    tables = bench.scaled(200)
    for strategy in ("max_value", "last_extract_time"):
        if case := bench.case(strategy, f"{tables} tables of 1,000 rows"):
            with postgres() as url:
                psql(url, *map(CREATE.format, range(tables)), "VACUUM ANALYZE")
                schema = "\n".join(TABLE.format(table, strategy) for table in range(tables))
                project = bench.project(strategy, schema, f'[sources.shop]\nurl = "{url}"\n')
                case.silt(project, "--json", "load", setup=partial(project.silt, "load"), inspect=expect_no_change)
                case.peer("queries", bare_queries, url, tables)
            case.time_over("queries")
            if silt := case.measured.get("silt"):
                case.figure("silt's time for each table", silt.seconds / tables * 1000, " ms")
