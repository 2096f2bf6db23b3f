"""DuckDB with a database file of its own."""

import duckdb

from harness import Rows, Trial, connect, rows_of

MERGE = """MERGE INTO orders USING (FROM '{}') AS changes USING (o_orderkey)
    WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"""


def upsert(trial: Trial, orders: str, changes: str) -> Rows:
    file = trial.folder / "orders.duckdb"
    with connect(file) as database:
        database.execute(f"CREATE TABLE orders AS FROM '{orders}'")
    for _ in trial.runs():
        with connect(file) as database, trial.timed():
            database.execute(MERGE.format(changes))
    return rows_of(connect(file).table("orders"))


def csv_to_parquet(trial: Trial, csv: str) -> Rows:
    output = str(trial.folder / "orders.parquet")
    for _ in trial.runs():
        with connect() as database, trial.timed():
            database.execute(f"COPY (FROM read_csv('{csv}')) TO '{output}'")
    return rows_of(duckdb.read_parquet(output))
