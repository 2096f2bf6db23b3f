"""The server: many clients beside loads and a purge, and look-ups by key on an optimized table."""

import json
import random
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

from harness import Bench, BenchError, Case, Project, orders, relation

CLIENTS = 50
ACCOUNTS = 200_000
CHANGED = 1000
PURGED = 20_000
LOADS = 20
ACCOUNTS_SCHEMA = f"""[tables.accounts]
source = "files"
path = "accounts.csv"
key = ["id"]
incremental = {{ update_file = "changes.csv" }}
optimized = true
formulas = {{ twice = "balance * 2" }}
purge = {{ retain = "id >= {PURGED}" }}
"""
TOTALS = "SELECT count(*), sum(balance), sum(twice), max(balance) FROM S.accounts"


@contextmanager
def served(project: Project) -> Iterator[str]:
    """Runs `silt serve`, and gives the URL of its SQL access."""
    command = project.command("--json", "serve", "--listen", "127.0.0.1:0", "--pg-listen", "127.0.0.1:0")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            started = json.loads(server.stdout.readline())
            token = project.silt("token", "create", "admin").stdout.strip()
            yield f"postgresql://admin:{token}@{started['pg_address']}/silt"
        finally:
            server.terminate()


@contextmanager
def session(url: str) -> Iterator[Any]:
    import psycopg2

    with closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        yield connection.cursor()


def show_times(case: Case, seconds: list[float], at_most_ms: float | None = None) -> None:
    percentiles = statistics.quantiles(seconds, n=100)
    case.figure("median query", percentiles[49] * 1000, " ms", at_most=at_most_ms)
    case.figure("99th percentile", percentiles[98] * 1000, " ms", at_most=at_most_ms)


def crowd(bench: Bench, case: Case) -> None:
    """Load number n gives the same accounts +n and -n, so any part of a commit upsets the totals."""
    project = bench.project(case.name, ACCOUNTS_SCHEMA)
    project.write("data/accounts.csv", "id,balance\n" + "".join(f"{key},0\n" for key in range(ACCOUNTS)))
    project.silt("load")
    changed = range(PURGED, ACCOUNTS, (ACCOUNTS - PURGED) // CHANGED)
    done, states = threading.Event(), set()

    def client(url: str) -> list[float]:
        seconds, last_load = [], 0
        with session(url) as cursor:
            while not done.is_set():
                start = time.perf_counter()
                cursor.execute(TOTALS)
                [(rows, balance, twice, load)] = cursor.fetchall()
                seconds.append(time.perf_counter() - start)
                if rows not in (ACCOUNTS, ACCOUNTS - PURGED) or balance or twice or load < last_load:
                    raise BenchError(f"a client saw {rows, balance, twice, load} after load {last_load}")
                last_load = load
                states.add((rows, load))
        return seconds

    with served(project) as url, ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client, url) for _ in range(CLIENTS)]
        try:
            for load in range(1, LOADS + 1):
                lines = (f"{key},{load if at < CHANGED // 2 else -load}\n" for at, key in enumerate(changed))
                project.write("data/changes.csv", "id,balance\n" + "".join(lines))
                project.silt("load")
                if load == LOADS // 2:
                    project.silt("purge")
                time.sleep(0.5)
        finally:
            done.set()
        seconds = [second for finished in clients for second in finished.result()]
    case.figure("queries, none failed or wrong", len(seconds))
    case.figure("different commits seen", len(states), at_least=LOADS // 2)
    show_times(case, seconds)


def look_ups(bench: Bench, case: Case) -> None:
    table = bench.tpch("orders", 10)
    project = orders.project(bench, case.name, table, f"{orders.KEY}\noptimized = true")
    project.silt("load")
    wanted = relation(f"SELECT o_orderkey, o_comment FROM '{table}' ORDER BY hash(o_orderkey) LIMIT 2000").fetchall()
    random.Random(1).shuffle(wanted)
    seconds = []
    with served(project) as url, session(url) as cursor:
        start = time.perf_counter()
        cursor.execute("SELECT count(*) FROM (SELECT * FROM S.orders WHERE o_comment <> '')")
        case.figure("the first scan", time.perf_counter() - start, " s")
        for key, comment in wanted:
            start = time.perf_counter()
            cursor.execute("SELECT * FROM S.orders WHERE o_orderkey = %s", [key])
            found = cursor.fetchall()
            seconds.append(time.perf_counter() - start)
            if [(row[0], row[-1]) for row in found] != [(key, comment)]:
                raise BenchError(f"order {key} read as {found}")
    case.figure("the slowest of the first half, which fills the cache", max(seconds[: len(seconds) // 2]) * 1000, " ms")
    show_times(case, seconds[len(seconds) // 2 :], at_most_ms=10)


def run(bench: Bench) -> None:
    if bench.options.silt is None:
        return
    if case := bench.case("clients", f"{CLIENTS} clients query while {LOADS} loads and a purge run"):
        crowd(bench, case)
    if case := bench.case("look-up", "one row by key, from 15 million optimized rows"):
        look_ups(bench, case)
