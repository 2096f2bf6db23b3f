"""Ten times the rows: 150 million beside 15 million. Needs about 30 GB of disk. Checks row counts only."""

from harness import Bench, BenchError, Case, Run, orders, relation

SETTINGS = f'{orders.KEY}\n{orders.INCREMENTAL}\n\n[tables.orders.purge]\nretain = "{orders.RETAINED}"'


def expect_upsert(run: Run) -> None:
    rows = run.report()["objects"][0]["rows"]
    if (rows["updated"], rows["inserted"]) != (900, 100):
        raise BenchError(f"the upsert reported {rows}")


def measure(bench: Bench, factor: int, size: str, smaller: dict[str, Case]) -> dict[str, Case]:
    """One full load serves all three cases."""
    table = bench.tpch("orders", factor)
    project = orders.project(bench, size, table, SETTINGS)
    cases = {}

    def loaded() -> None:
        if not project.table(orders.TABLE).exists():
            project.silt("load")

    def expect_purge(run: Run) -> None:
        [(retained,)] = relation(f"SELECT count(*) FROM '{table}' WHERE {orders.RETAINED}").fetchall()
        if (total := run.report()["objects"][0]["rows"]["total"]) != retained:
            raise BenchError(f"the purge left {total} rows, not {retained}")

    if case := bench.case(f"load-{size}", "a full load, with a key"):
        case.silt(project, "load", keep_result=True)
        case.costs_at_most(12, smaller.get("load"))
        cases["load"] = case
    if case := bench.case(f"upsert-{size}", "1,000 rows"):
        project.link("data/changes.parquet", orders.changes(bench, table, 1000))
        case.silt(project, "--json", "load", setup=loaded, inspect=expect_upsert)
        case.costs_at_most(2, smaller.get("upsert"))
        cases["upsert"] = case
    if case := bench.case(f"purge-{size}", "the first of seven years"):
        case.silt(project, "--json", "purge", setup=loaded, inspect=expect_purge)
        case.costs_at_most(12, smaller.get("purge"))
        cases["purge"] = case
    return cases


def run(bench: Bench) -> None:
    measure(bench, 100, "150m", measure(bench, 10, "15m", {}))
