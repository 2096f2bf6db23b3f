"""Upserts from a Parquet update file: 90% updates spread over the table, 10% new rows."""

from harness import Bench, orders
from peers import delta_rs, duck, ducklake


def run(bench: Bench) -> None:
    if small := bench.case("small-table", "1,000 rows into 1.5 million"):
        table = bench.tpch("orders", 1)
        orders.upsert(bench, small, table, orders.changes(bench, table, 1000))

    for name, rows, over_ducklake, over_delta_rs in [("1k", 1000, 10, 150), ("100k", 100_000, 3, 30)]:
        if case := bench.case(name, f"{rows:,} rows into 15 million"):
            table = bench.tpch("orders", 10)
            changes = orders.changes(bench, table, rows)
            orders.upsert(bench, case, table, changes)
            case.peer("DuckLake", ducklake.upsert, table, changes)
            case.peer("DuckDB", duck.upsert, table, changes)
            case.peer("delta-rs", delta_rs.upsert, table, changes)
            case.faster_than("DuckLake", over_ducklake)
            case.faster_than("DuckDB")
            case.faster_than("delta-rs", over_delta_rs)
            if rows == 1000:
                case.costs_at_most(1.5, small)
