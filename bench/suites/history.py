"""Whether a table slows down with age: 10,000 loads of 10 rows each, into 1.5 million."""

import random
import statistics

import duckdb

from harness import Bench, orders, relation

ROWS_PER_LOAD = 10
SAMPLE = 20
SCAN = "SELECT count(*), sum(o_totalprice), max(o_comment) FROM S.orders"


def run(bench: Bench) -> None:
    import pyarrow
    import pyarrow.parquet

    loads = max(bench.scaled(10_000), 2 * SAMPLE)
    case = bench.case("loads", f"{loads:,} small loads, then a scan")
    if case is None or bench.options.silt is None:
        return
    table = bench.tpch("orders", 1)
    project = orders.project(bench, "loads", table, f"{orders.KEY}\n{orders.INCREMENTAL}")
    project.silt("load")

    stored = relation(f"FROM '{table}'").to_arrow_table().combine_chunks()
    priority = stored.schema.get_field_index("o_shippriority")
    choose, seconds = random.Random(1), []
    latest: dict[int, int] = {}
    for load in range(1, loads + 1):
        rows = stored.take(choose.sample(range(len(stored)), ROWS_PER_LOAD))
        rows = rows.set_column(priority, "o_shippriority", pyarrow.array([load] * ROWS_PER_LOAD, pyarrow.int32()))
        pyarrow.parquet.write_table(rows, project.folder / "data/changes.parquet")
        latest |= dict.fromkeys(rows["o_orderkey"].to_pylist(), load)
        seconds.append(project.silt("load").seconds)

    # One load's time is mostly noise, so the 10th and the last are each the median of their neighbours.
    early, late = statistics.median(seconds[:SAMPLE]), statistics.median(seconds[-SAMPLE:])
    case.figure(f"the first {SAMPLE} loads' median", early * 1000, " ms")
    case.figure(f"the last {SAMPLE} loads' median", late * 1000, " ms")
    case.figure("the last over the first", late / early, "x", at_most=1.5)
    case.figure("the mean load", statistics.mean(seconds) * 1000, " ms")
    case.figure(f"the slowest load, number {seconds.index(max(seconds)) + 1}", max(seconds) * 1000, " ms")

    case.silt(project, "query", SCAN, table=orders.TABLE)
    duckdb.register("latest", pyarrow.table({"o_orderkey": list(latest), "load": list(latest.values())}))
    case.expect(
        f"""SELECT o.* REPLACE (coalesce(load, o_shippriority) AS o_shippriority)
        FROM '{table}' AS o LEFT JOIN latest USING (o_orderkey)"""
    )
    case.silt(project, "query", SCAN, setup=lambda: project.silt("compact"), table=orders.TABLE, label="compacted")
    case.time_over("compacted", at_most=1.3)
