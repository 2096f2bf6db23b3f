"""`silt serve`: look-ups by key in memory, and many clients while loads and a purge commit."""

import json
import statistics
import threading
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import Bench, BenchError, Case, Project, free_port, orders, relation, serve

LOOK_UPS = 1000
CLIENTS = 50
LOADS = 10
MARKED = 1000
LOOK_UP = "SELECT * FROM S.orders WHERE o_orderkey = %s"
# Each load sets o_shippriority, which is 0 in TPC-H, to its own number in the same rows, all over the table.
STATE = """SELECT count(*), count(nullif(o_shippriority, 0)), min(nullif(o_shippriority, 0)), max(o_shippriority)
    FROM S.orders"""


@dataclass(frozen=True)
class Server:
    http_port: int
    sql_port: int
    token: str

    def cursor(self) -> Any:
        import psycopg2

        connection = psycopg2.connect(host="127.0.0.1", port=self.sql_port, user="bench", password=self.token)
        connection.autocommit = True
        return connection.cursor()

    def api(self, path: str, body: dict[str, Any] | None = None) -> Any:
        url, data = f"http://127.0.0.1:{self.http_port}/api/v1/{path}", json.dumps(body).encode() if body else None
        request = urllib.request.Request(url, data, {"Authorization": f"Bearer {self.token}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return json.load(answer)

    def run_job(self, kind: str) -> None:
        report = self.api("jobs", {"type": kind})
        while report["status"] in ("queued", "running"):
            time.sleep(0.1)
            report = self.api(f"jobs/{report['job']}")
        if report["status"] != "succeeded":
            raise BenchError(f"a job ended with {report}")


@contextmanager
def serving(project: Project) -> Iterator[Server]:
    project.silt("load", "--full")
    project.silt("user", "add", "bench", "--role", "super_user")
    server = Server(free_port(), free_port(), project.silt("token", "create", "bench").stdout.strip())
    command = project.command("serve", "--listen", str(server.http_port), "--pg-listen", str(server.sql_port))
    with serve(command, server.sql_port):
        yield server


def sample(data: Path, rows: int) -> list[tuple[Any, ...]]:
    keys = f"SELECT o_orderkey FROM '{data}' WHERE {orders.RETAINED} ORDER BY hash(o_orderkey) LIMIT {rows}"
    return list(relation(f"FROM '{data}' WHERE o_orderkey IN ({keys}) ORDER BY hash(o_orderkey)").fetchall())


def timed(cursor: Any, query: str, *parameters: object) -> tuple[float, list[tuple[Any, ...]]]:
    start = time.perf_counter()
    cursor.execute(query, parameters)
    rows = cursor.fetchall()
    return (time.perf_counter() - start) * 1000, rows


def look_ups(bench: Bench, case: Case, data: Path) -> None:
    expected = sample(data, LOOK_UPS)
    with serving(orders.project(bench, case.name, data, f"{orders.KEY}\noptimized = true")) as server:
        cursor = server.cursor()
        # A query that reads every column has the whole table in memory by its end.
        maxima = ", ".join(f"max({name})" for name in relation(f"FROM '{data}'").columns)
        warming, _ = timed(cursor, f"SELECT {maxima} FROM S.orders")
        answers = [timed(cursor, LOOK_UP, row[0]) for row in expected]
    if [rows for _, rows in answers] != [[row] for row in expected]:
        raise BenchError("a look-up gave another row than DuckDB")
    times = [milliseconds for milliseconds, _ in answers]
    case.figure("first scan after the start", warming / 1000, " s")
    case.figure("median look-up", statistics.median(times), " ms", at_most=10)
    case.figure("99th percentile", statistics.quantiles(times, n=100)[-1], " ms")


def busy(bench: Bench, case: Case, data: Path) -> None:
    keys = [row[0] for row in sample(data, MARKED)]
    [(before, after)] = relation(f"SELECT count(*), count(*) FILTER ({orders.RETAINED}) FROM '{data}'").fetchall()
    loaded = [(before, len(keys), load, load) for load in range(1, LOADS // 2 + 1)]
    purged = [(after, len(keys), load, load) for load in range(LOADS // 2, LOADS + 1)]
    commits = [(before, 0, None, 0), *loaded, *purged]
    rules = f'{orders.INCREMENTAL}\noptimized = true\npurge = {{ retain = "{orders.RETAINED}" }}'
    project, done = orders.project(bench, case.name, data, f"{orders.KEY}\n{rules}"), threading.Event()
    seen: set[int] = set()

    def client(server: Server, number: int) -> list[float]:
        """One client in five scans the table; the others look rows up."""
        cursor, latest = server.cursor(), 0
        times: list[float] = []
        while not done.is_set():
            if number % 5 == 0:
                milliseconds, [state] = timed(cursor, STATE)
                if state not in commits[latest:]:
                    raise BenchError(f"a client saw {state}, which no commit from {commits[latest]} on has left")
                seen.add(latest := commits.index(state))
            else:
                milliseconds, rows = timed(cursor, LOOK_UP, keys[(number * 31 + len(times)) % len(keys)])
                if len(rows) != 1:
                    raise BenchError(f"a look-up gave {len(rows)} rows")
            times.append(milliseconds)
        return times

    def changes(load: int) -> Path:
        query = f"SELECT * REPLACE ({load} AS o_shippriority) FROM '{data}' WHERE o_orderkey IN {tuple(keys)}"
        return bench.derived(f"{data.stem}-marked-{load}.parquet", query)

    updates = [changes(load) for load in range(1, LOADS + 1)]
    with serving(project) as server, ThreadPoolExecutor(CLIENTS) as pool:
        start, clients = time.perf_counter(), [pool.submit(client, server, number) for number in range(CLIENTS)]
        try:
            for load, update in enumerate(updates, 1):
                project.link("data/changes.parquet", update)
                server.run_job("incremental")
                if load == LOADS // 2:
                    server.run_job("purge")
        finally:
            done.set()
        times = [milliseconds for each in clients for milliseconds in each.result()]
        seconds = time.perf_counter() - start
        if (last := timed(server.cursor(), STATE)[1]) != commits[-1:]:
            raise BenchError(f"the table ended as {last}")
    case.figure("queries, with no error and no half-applied commit", len(times))
    case.figure(f"states seen, of {len(commits)}", len(seen), at_least=3)
    case.figure("queries a second", len(times) / seconds)
    case.figure("median query", statistics.median(times), " ms")


def run(bench: Bench) -> None:
    if bench.options.silt is None:
        return
    if case := bench.case("lookup", f"{LOOK_UPS:,} look-ups by key among 15 million optimized rows"):
        look_ups(bench, case, bench.tpch("orders", 10, "parquet"))
    if case := bench.case("busy", f"{CLIENTS} clients on 1.5 million rows, during {LOADS} loads and a purge"):
        busy(bench, case, bench.tpch("orders", 1, "parquet"))
