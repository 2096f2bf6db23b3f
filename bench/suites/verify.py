"""Comparing a table with its source, beside loading it in full."""

from harness import Bench, orders


def run(bench: Bench) -> None:
    for name, factor, kind, size in [("csv", 1, "csv", "1.5 million"), ("parquet", 10, "parquet", "15 million")]:
        if case := bench.case(name, f"{size} rows, with a key"):
            project = orders.project(bench, name, bench.tpch("orders", factor, kind))
            case.silt(project, "load", label="full load", keep_result=True)
            case.silt(project, "verify")
            case.time_over("full load", at_most=1.5)
