"""A fingerprint of a table's rows that depends neither on their order nor on the tool that wrote them."""

from pathlib import Path
from typing import Any, NamedTuple

import duckdb


class Rows(NamedTuple):
    total: int
    checksum: int


def connect(database: str | Path = ":memory:", **config: Any) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(database, config=config).execute("SET enable_progress_bar = false")


def relation(query: str) -> duckdb.DuckDBPyRelation:
    return duckdb.default_connection().execute("SET enable_progress_bar = false").from_query(query)


def _comparable(name: str, kind: str) -> str:
    # Tools infer different widths for the same numbers.
    if "INT" in kind:
        return f'"{name}"::BIGINT'
    if kind.startswith(("DECIMAL", "DOUBLE", "FLOAT")):
        return f'round("{name}" * 10000)::BIGINT'
    return f'"{name}"::VARCHAR'


def rows_of(rows: duckdb.DuckDBPyRelation) -> Rows:
    """Columns that start with `_` are a tool's own bookkeeping, and are left out."""
    columns = sorted(zip(rows.columns, map(str, rows.types), strict=True))
    values = ", ".join(_comparable(name, kind) for name, kind in columns if not name.startswith("_"))
    [(total, checksum)] = rows.aggregate(f"count(*), coalesce(sum(hash({values})), 0)").fetchall()
    return Rows(total, checksum)


def delta_rows(table: Path) -> Rows:
    """The rows of a Delta table, as delta-rs reads them."""
    import deltalake
    import pyarrow

    batches = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(table)).execute("SELECT * FROM t")
    return rows_of(connect().from_arrow(pyarrow.RecordBatchReader.from_stream(batches)))
