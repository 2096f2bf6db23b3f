"""DuckLake, with its catalog in a DuckDB file."""

import sysconfig
from pathlib import Path

import duckdb

from harness import Rows, Trial, connect, rows_of
from peers.duck import MERGE

VENV = "ducklake-venv"


def _lake(trial: Trial, *extensions: str) -> duckdb.DuckDBPyConnection:
    lake = connect(autoinstall_known_extensions=False)
    for name in ("ducklake", *extensions):
        [file] = Path(sysconfig.get_path("purelib")).glob(f"duckdb_extension_{name}/**/{name}.duckdb_extension")
        lake.execute(f"LOAD '{file}'")
    return lake.execute(f"ATTACH 'ducklake:{trial.folder}/lake.ducklake' AS lake; USE lake")


def _change(trial: Trial, orders: str, *statements: str) -> Rows:
    with _lake(trial) as lake:
        lake.execute(f"CREATE TABLE orders AS FROM '{orders}'")
    for _ in trial.runs():
        with _lake(trial) as lake:
            # Reading the catalog is start-up.
            lake.execute("FROM orders LIMIT 1").fetchall()
            with trial.timed():
                for statement in statements:
                    lake.execute(statement)
    return rows_of(_lake(trial).sql("FROM orders"))


def upsert(trial: Trial, orders: str, changes: str) -> Rows:
    return _change(trial, orders, MERGE.format(changes))


def purge(trial: Trial, orders: str, condition: str) -> Rows:
    rewrite = "CALL ducklake_rewrite_data_files('lake', 'orders', delete_threshold => 0)"
    return _change(trial, orders, f"DELETE FROM orders WHERE {condition}", rewrite)


def from_postgres(trial: Trial, url: str) -> Rows:
    for _ in trial.runs():
        with _lake(trial, "postgres_scanner") as lake, trial.timed():
            lake.execute(f"ATTACH '{url}' AS source (TYPE postgres, READ_ONLY)")
            lake.execute("CREATE TABLE orders AS FROM source.public.orders")
    return rows_of(_lake(trial).sql("FROM orders"))
