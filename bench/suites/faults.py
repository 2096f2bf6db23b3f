"""A seeded mix of jobs and faults, checked after each against a plain model and delta-rs.

A job that meets a fault must leave each table as it was or as the job would have, and must then succeed when it is
run again. `SILT_SEED` chooses the steps; where a kill lands still depends on the machine. A full disk is a limit on
the size of files, so writes fail part-way as they would there.
"""

import json
import os
import random
import resource
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from harness import Bench, BenchError, Case, Project
from suites.s3 import Relay, minio

ITEMS, EVENTS = "S.items", "S.events"
SOURCES = '[sources.db]\nurl = "sqlite:shop.db"\n[sources.files]\nurl = "data"\n'
SCHEMA = """
[tables.items]
source = "db"
table = "items"
key = ["id"]
incremental = { strategy = "max_value", column = "revision" }
optimized = true
formulas = { twice = "id * 2" }
purge = { exclusion = { set = "S.forgotten", on = { id = "id" } } }

[tables.events]
source = "files"
path = "events"
incremental = { strategy = "last_extract_time" }

[tables.forgotten]
source = "files"
path = "forgotten.csv"
"""
KEYS = 3000

Row = dict[str, Any]
Tables = dict[str, Counter[str]]


def bag(rows: list[Row]) -> Counter[str]:
    """Rows in any order. NULLs are left out, so that a new column changes no row."""
    return Counter(
        str(
            sorted((name, value) for name, value in row.items() if value is not None and name not in ("_file", "twice"))
        )
        for row in rows
    )


class Shop:
    """The sources, and what the tables must hold."""

    def __init__(self, project: Project, choose: random.Random) -> None:
        self.project, self.choose = project, choose
        self.database = sqlite3.connect(project.folder / "shop.db")
        self.database.execute("CREATE TABLE items (id INTEGER PRIMARY KEY, revision INTEGER, note TEXT)")
        self.revision = 0
        self.extra_columns: list[str] = []
        self.source: dict[int, Row] = {}
        self.files: dict[str, list[Row]] = {}
        self.forgotten = {KEYS}
        self.items: dict[int, Row] = {}
        self.events: list[Row] = []

    def tables(self) -> Tables:
        items = [row for key, row in self.items.items() if key not in self.forgotten]
        return {ITEMS: bag(items), EVENTS: bag(self.events)}

    def change_items(self) -> None:
        self.revision += 1
        if len(self.extra_columns) < 5 and self.choose.random() < 0.03:
            self.extra_columns.append(f"extra_{self.revision}")
            self.database.execute(f"ALTER TABLE items ADD COLUMN {self.extra_columns[-1]} INTEGER")
        for key in self.choose.sample(range(KEYS), self.choose.choice([1, 10, 100, 1000])):
            row: Row = {"id": key, "revision": self.revision, "note": f"marker-{key}-{self.revision}"}
            self.source[key] = row = row | dict.fromkeys(self.extra_columns, self.revision)
            self.database.execute(f"REPLACE INTO items VALUES ({', '.join('?' * len(row))})", list(row.values()))
        self.database.commit()

    def delete_items(self) -> None:
        for key in self.choose.sample(sorted(self.source), len(self.source) // 20):
            self.database.execute("DELETE FROM items WHERE id = ?", [self.source.pop(key)["id"]])
        self.database.commit()

    def send_file(self) -> None:
        """A new file, or an earlier one corrected."""
        name = f"data/events/{self.choose.randrange(60)}.csv"
        numbers = [self.choose.randrange(100) for _ in range(self.choose.randint(1, 20))]
        self.files[name] = [{"number": number} for number in numbers]
        self.project.write(name, "\n".join(["number", *map(str, numbers), ""]))

    def forget(self, count: int) -> None:
        self.forgotten |= set(self.choose.sample(range(KEYS), count if len(self.forgotten) < KEYS // 3 else 0))
        self.project.write("data/forgotten.csv", "\n".join(["id", *map(str, self.forgotten), ""]))
        self.project.silt("load", "S.forgotten")

    def expect_load(self, full: bool) -> None:
        self.items = dict(self.source) if full else self.items | self.source
        self.events = [row for rows in self.files.values() for row in rows]


class Trial:
    def __init__(self, project: Project, relay: Relay | None, seed: int) -> None:
        self.project, self.relay, self.choose = project, relay, random.Random(seed)
        self.shop = Shop(project, self.choose)
        self.counts: Counter[str] = Counter()
        self.seconds: dict[tuple[str, ...], float] = {}
        self.configure()
        self.shop.change_items()
        self.shop.send_file()
        self.shop.forget(0)
        self.shop.expect_load(full=True)
        project.silt("load")
        project.silt("purge")
        self.stored = self.shop.tables()

    def configure(self, keep_history: str = "1d") -> None:
        storage = self.relay.storage(lease="5s") if self.relay else ""
        self.project.write("silt.toml", f'[project]\n{storage}keep_history = "{keep_history}"\n{SOURCES}')

    def step(self) -> None:
        steps = [
            self.load,
            self.full_load,
            self.repair,
            self.purge,
            self.erase,
            self.compact,
            self.vacuum,
            self.rollback,
        ]
        self.choose.choices(steps, weights=[12, 1, 2, 2, 1, 1, 1, 1])[0]()

    def load(self, full: bool = False) -> None:
        for change in self.shop.change_items, self.shop.send_file:
            if self.choose.random() < 0.8:
                change()
        self.shop.expect_load(full)
        self.job("load", ITEMS, EVENTS, *["--full"] * full)

    def full_load(self) -> None:
        self.shop.delete_items()
        self.load(full=True)

    def repair(self) -> None:
        self.shop.delete_items()
        self.shop.expect_load(full=True)
        self.job("verify", ITEMS, "--repair", "--force")

    def purge(self, *flags: str) -> None:
        self.shop.forget(self.choose.choice([0, 1, 10]))
        self.job("purge", ITEMS, *flags)

    def erase(self) -> None:
        import pyarrow.parquet

        self.purge("--erase")
        markers = [f"marker-{key}-" for key in self.shop.forgotten]
        folders = [self.project.folder / name for name in ("warehouse", ".silt")]
        for path in [path for folder in folders for path in folder.rglob("*") if path.is_file()]:
            text = path.read_bytes().decode("latin-1")
            if text.startswith("PAR1"):
                text += str(pyarrow.parquet.ParquetFile(path).read().to_pydict())
            if found := next((marker for marker in markers if marker in text), None):
                raise BenchError(f"{path} holds {found} after an erase")

    def compact(self) -> None:
        self.job("compact", ITEMS, EVENTS)

    def vacuum(self) -> None:
        self.configure(keep_history="0s")
        self.job("vacuum")
        self.configure()

    def rollback(self) -> None:
        before = dict(self.shop.items)
        commit = self.project.silt("--json", "load", ITEMS).report()["objects"][0]["commit"]
        self.shop.change_items()
        self.project.silt("load", ITEMS)
        self.shop.expect_load(full=False)
        self.stored, self.shop.items = self.shop.tables(), before
        self.job("rollback", ITEMS, "--to", str(commit))
        self.load()

    def job(self, *arguments: str) -> None:
        """Runs a job under faults, and then without one."""
        wanted = self.shop.tables()
        faults: list[Callable[[tuple[str, ...]], None]] = [self.kill, self.kill, self.kill, self.race, self.fill_disk]
        faults += [self.upset_storage] * (8 if self.relay else 0)
        for fault in self.choose.choices(faults, k=self.choose.randint(1, 3)):
            fault(arguments)
            self.check(f"{fault.__name__} in `{' '.join(arguments)}`", self.stored, wanted)
        seconds = self.project.silt(*arguments).seconds
        self.seconds[arguments[:1]] = (seconds + self.seconds.get(arguments[:1], seconds)) / 2
        self.check(f"`{' '.join(arguments)}`", wanted)
        self.counts["jobs"] += 1

    def start(self, arguments: tuple[str, ...], prepare: Callable[[], None] | None = None) -> subprocess.Popen[str]:
        command, environment = self.project.command(*arguments), os.environ | self.project.environment
        output: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, env=environment, preexec_fn=prepare, text=True, **output)

    def finish(self, child: subprocess.Popen[str], *allowed: int) -> int:
        output, _ = child.communicate(timeout=300)
        if child.returncode not in allowed or "panicked" in output:
            raise BenchError(f"{child.args!r} ended with {child.returncode}:\n{output}")
        return child.returncode

    def kill(self, arguments: tuple[str, ...]) -> None:
        child = self.start(arguments)
        time.sleep(self.choose.uniform(0.1, 1.2) * self.seconds.get(arguments[:1], 0.05))
        child.kill()
        self.counts["kills"] += self.finish(child, 0, -signal.SIGKILL) != 0

    def race(self, arguments: tuple[str, ...]) -> None:
        rivals = [self.start(arguments), self.start(("compact", ITEMS, EVENTS))]
        self.kill(arguments)
        for rival in rivals:
            self.finish(rival, 0)
        self.counts["races"] += 1

    def fill_disk(self, arguments: tuple[str, ...]) -> None:
        limit = int(2 ** self.choose.uniform(9, 20))

        def limit_files() -> None:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

        self.counts["jobs that failed on a full disk"] += self.finish(self.start(arguments, limit_files), 0, 1)

    def upset_storage(self, arguments: tuple[str, ...]) -> None:
        assert self.relay
        self.relay.trouble = self.choose.choice([0.01, 0.03, 0.1])
        self.finish(self.start(arguments), 0, 1)
        self.relay.trouble = 0
        self.counts["jobs on failing storage"] += 1

    def check(self, after: str, *allowed: Tables) -> None:
        found = {name: self.read(name) for name in (ITEMS, EVENTS)}
        for name, rows in found.items():
            if all(rows != tables[name] for tables in allowed):
                lost, extra = list(allowed[-1][name] - rows), list(rows - allowed[-1][name])
                raise BenchError(f"after {after}, {name} lacks {len(lost)} {lost[:3]}, has {len(extra)} {extra[:3]}")
        self.stored = found

    def read(self, name: str) -> Counter[str]:
        import deltalake
        import pyarrow

        rows = json.loads(self.project.silt("query", f"SELECT * FROM {name}", "--format", "json").stdout)
        url, options = self.relay.outside(name) if self.relay else (str(self.project.table(name)), None)
        query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(url, storage_options=options))
        if bag(rows) != bag(pyarrow.table(query.execute("SELECT * FROM t").read_all()).to_pylist()):
            raise BenchError(f"silt and delta-rs read different rows in {name}")
        if any(row["twice"] != 2 * row["id"] for row in rows if name == ITEMS):
            raise BenchError(f"a formula of {name} is out of step with its row")
        return bag(rows)


def endure(case: Case, project: Project, relay: Relay | None, kills: int) -> None:
    seed = int(os.environ.get("SILT_SEED", "1"))
    trial = Trial(project, relay, seed)
    try:
        while trial.counts["kills"] < kills:
            trial.step()
    except BenchError as error:
        raise BenchError(f"with SILT_SEED={seed}, after {dict(trial.counts)}: {error}") from error
    for name, count in sorted(trial.counts.items()):
        case.figure(name, count)


def run(bench: Bench) -> None:
    if bench.options.silt is None:
        return
    if case := bench.case("local", "nothing lost or doubled on a local disk"):
        endure(case, bench.project("local", SCHEMA), None, bench.scaled(1000))
    # Few kills, as each may cost the wait for a lease.
    if case := bench.case("s3", "nothing lost or doubled on failing and slow S3"):
        with minio(bench.folder("server")) as relay:
            endure(case, bench.project("s3", SCHEMA), relay, bench.scaled(30))
