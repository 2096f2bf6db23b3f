"""Text and composite keys, beside an integer key. Every case loads the same columns."""

from harness import Bench, Case, orders

KEYS = {"integer": ["o_orderkey"], "text": ["o_reference"], "composite": ["o_orderkey", "o_orderdate", "o_clerk"]}
WITH_REFERENCE = "SELECT *, 'ORDER-' || md5(o_orderkey::VARCHAR)[:8] || '-' || o_orderkey AS o_reference FROM '{}'"


def run(bench: Bench) -> None:
    plain = bench.tpch("orders", 10)
    table, changes = (
        bench.derived(f"{file.stem}-references.parquet", WITH_REFERENCE.format(file))
        for file in (plain, orders.changes(bench, plain, 1000))
    )
    loads: dict[str, Case] = {}
    upserts: dict[str, Case] = {}
    for kind, columns in KEYS.items():
        key = f"key = {columns}"
        if case := bench.case(f"{kind}-load", f"a full load of 15 million rows, {key}"):
            case.silt(orders.project(bench, case.name, table, key), "load")
            case.costs_at_most(2, loads.get("integer"))
            loads[kind] = case
        if case := bench.case(f"{kind}-upsert", f"1,000 rows into 15 million, {key}"):
            orders.upsert(bench, case, table, changes, key)
            case.expect(orders.upserted(table, changes, ", ".join(columns)))
            case.costs_at_most(2, upserts.get("integer"))
            upserts[kind] = case
