"""Measures `silt` beside its peers. A suite is a module of `suites` with a `run(bench)`.

Peers import this package in DuckLake's environment too, where only `duckdb` is installed.
"""

from harness.bench import Bench
from harness.case import Case, Measurement
from harness.options import BenchError
from harness.peer import Trial
from harness.project import Project, Run
from harness.rows import Rows, connect, delta_rows, relation, rows_of
from harness.servers import free_port, postgres, psql, serve, tool

__all__ = [
    "Bench",
    "BenchError",
    "Case",
    "Measurement",
    "Project",
    "Rows",
    "Run",
    "Trial",
    "connect",
    "delta_rows",
    "free_port",
    "postgres",
    "psql",
    "relation",
    "rows_of",
    "serve",
    "tool",
]
