"""Change logs: a backlog of Debezium events, and `--follow` under a steady stream of them."""

import base64
import itertools
import json
import random
import signal
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from harness import Bench, BenchError, Case, Project, Rows, Trial, delta_rows, orders, relation
from harness.memory import PeakMemory
from peers import delta_rs

TOPIC = "tpch.public.orders"
EVENTS_PER_SECOND = 5000
TICKS_PER_SECOND = 50
PARTITIONS = 4
PROBE = "SELECT max(o_shippriority) FROM S.orders WHERE o_orderkey = 1"


def rows_as_sent(query: str) -> Iterator[dict[str, Any]]:
    """Rows of `orders` in Debezium's default encodings."""
    sent = "(o_totalprice * 100)::BIGINT AS o_totalprice, o_orderdate - DATE '1970-01-01' AS o_orderdate"
    for batch in relation(f"SELECT * REPLACE ({sent}) FROM ({query})").to_arrow_table().to_batches(10_000):
        for row in batch.to_pylist():
            cents = row["o_totalprice"]
            row["o_totalprice"] = base64.b64encode(cents.to_bytes(cents.bit_length() // 8 + 1, signed=True)).decode()
            yield row


def envelope(op: str, row: dict[str, Any], lsn: int) -> str:
    """A message's value as the PostgreSQL connector writes it, without schemas."""
    now = time.time_ns()
    times = {"ts_ms": now // 10**6, "ts_us": now // 1000, "ts_ns": now}
    source = {"version": "3.6.3.Final", "connector": "postgresql", "name": "tpch", "snapshot": "false", "db": "tpch"}
    place = {"sequence": f'["{lsn - 1}","{lsn}"]', "schema": "public", "table": "orders", "txId": lsn, "lsn": lsn}
    before, after = (dict.fromkeys(row) | {"o_orderkey": row["o_orderkey"]}, None) if op == "d" else (None, row)
    value = {"before": before, "after": after, "source": source | times | place | {"xmin": None}, "transaction": None}
    return json.dumps(value | {"op": op} | times, separators=(",", ":"))


def write_events(path: Path, table: Path, changes: Path) -> None:
    """A tenth are inserts, about a tenth deletes, and the rest updates, spread over the whole table."""
    [(highest,)] = relation(f"SELECT max(o_orderkey) FROM '{table}'").fetchall()
    with path.open("w") as events:
        for lsn, row in enumerate(rows_as_sent(f"FROM '{changes}'"), 1):
            op = "c" if row["o_orderkey"] > highest else "d" if lsn % 9 == 0 else "u"
            events.write(envelope(op, row, lsn) + "\n")


def consume(trial: Trial, table: str, events: str, batch_size: int) -> Rows:
    """The peer: keeps each key's last event of a batch, and merges the batch with delta-rs."""
    import deltalake
    import pyarrow
    import pyarrow.parquet

    delta_rs.create(trial, table)
    columns = [field.with_nullable(True) for field in pyarrow.parquet.read_schema(table)]
    schema = pyarrow.schema([*columns, pyarrow.field("deleted", pyarrow.bool_())])
    every_column = {column.name: f"s.{column.name}" for column in columns}
    for _ in trial.runs():
        target = deltalake.DeltaTable(trial.folder)
        with trial.timed(), Path(events).open("rb") as lines:
            while batch := list(itertools.islice(lines, batch_size)):
                last = {}
                for event in map(json.loads, batch):
                    row = event["after"] or event["before"]
                    if price := row["o_totalprice"]:
                        row["o_totalprice"] = Decimal(int.from_bytes(base64.b64decode(price), signed=True)).scaleb(-2)
                    row["deleted"] = event["op"] == "d"
                    last[row["o_orderkey"]] = row
                source = pyarrow.Table.from_pylist(list(last.values()), schema)
                merge = target.merge(source, "t.o_orderkey = s.o_orderkey", source_alias="s", target_alias="t")
                merge = merge.when_matched_delete("s.deleted").when_matched_update(every_column)
                merge.when_not_matched_insert(every_column, "NOT s.deleted").execute()
    return delta_rows(trial.folder)


def backlog(bench: Bench, case: Case) -> None:
    table, count = bench.tpch("orders", 10), bench.scaled(1_000_000)
    changes = orders.changes(bench, table, count)
    events = bench.cached(f"{changes.stem}-events.jsonl", lambda path: write_events(path, table, changes))
    log = 'incremental = { strategy = "log", source = "files", path = "events.jsonl" }'
    project = orders.project(bench, case.name, table, f"{orders.KEY}\n{log}")

    def setup() -> None:
        project.write("data/events.jsonl", "")
        project.silt("load")
        project.link("data/events.jsonl", events)

    case.silt(project, "load", setup=setup, table=orders.TABLE)
    case.peer("delta-rs", consume, table, events, bench.scaled(100_000))
    case.faster_than("delta-rs", 10)


class Stream(threading.Thread):
    """Updates random rows at a steady rate. Each tick ends by writing its number into order 1."""

    def __init__(self, table: Path) -> None:
        from confluent_kafka import Producer

        super().__init__(daemon=True)
        self.producer = Producer({"test.mock.num.brokers": 1, "linger.ms": 2, "log_level": 3})
        [broker] = self.producer.list_topics(TOPIC).brokers.values()
        self.address = f"{broker.host}:{broker.port}"
        self.tick_times = [0.0]
        self.seen = 0
        """The last tick that a query has shown."""
        self.is_done = threading.Event()
        self._rows = list(rows_as_sent(f"FROM '{table}' WHERE o_orderkey <> 1 ORDER BY hash(o_orderkey) LIMIT 500000"))
        [self._marker] = rows_as_sent(f"FROM '{table}' WHERE o_orderkey = 1")

    def run(self) -> None:
        choose, began, lsn = random.Random(1), time.perf_counter(), 0
        while not self.is_done.wait(began + len(self.tick_times) / TICKS_PER_SECOND - time.perf_counter()):
            tick = len(self.tick_times)
            self.tick_times.append(time.perf_counter())
            for row in [*choose.choices(self._rows, k=EVENTS_PER_SECOND // TICKS_PER_SECOND - 1), self._marker]:
                lsn += 1
                key, value = row["o_orderkey"], envelope("u", row | {"o_shippriority": tick}, lsn)
                self.producer.produce(TOPIC, value, f'{{"o_orderkey":{key}}}', partition=key % PARTITIONS)
            self.producer.poll(0)

    def rate(self) -> float:
        seconds = self.tick_times[-1] - self.tick_times[1]
        return (len(self.tick_times) - 2) * EVENTS_PER_SECOND / TICKS_PER_SECOND / seconds


def state(project: Project) -> dict[str, Any]:
    [found] = project.silt("--json", "status", orders.TABLE).report()["objects"]
    return dict(found)


def busy_seconds(project: Project, job: int) -> float:
    """The time that the job has spent in loads, upkeep included."""
    stages = project.silt("--json", "jobs", str(job)).report()["stages"]
    return float(next(stage["seconds"] for stage in stages if stage["name"] == "extraction"))


def watch(project: Project, stream: Stream, follower: subprocess.Popen[bytes], commits: int) -> list[float]:
    """Queries after each commit, and gives for each tick how long it took until a query showed it."""
    delays: list[float] = []
    log = project.table(orders.TABLE) / "_delta_log"
    commit = max(int(entry.stem) for entry in log.glob("?" * 20 + ".json")) + 1
    for _ in range(commits):
        while not (log / f"{commit:020}.json").exists():
            if follower.poll() is not None:
                raise BenchError(f"the follower ended with {follower.returncode}")
            time.sleep(0.005)
        while (log / f"{commit:020}.json").exists():
            commit += 1
        seen = int(project.silt("query", PROBE, "--format", "csv").stdout.split()[1])
        now = time.perf_counter()
        delays += [now - sent for sent in stream.tick_times[stream.seen + 1 : seen + 1]]
        stream.seen = seen
    return delays


def follow(bench: Bench, case: Case, commits: int) -> None:
    table = bench.tpch("orders", 10)
    stream = Stream(table)
    log = f'incremental = {{ strategy = "log", source = "bus", topic = "{TOPIC}" }}'
    project = orders.project(bench, case.name, table, f"{orders.KEY}\n{log}")
    project.write("silt.toml", f'[sources.files]\nurl = "data"\n[sources.bus]\nurl = "kafka://{stream.address}"\n')
    job = project.silt("--json", "load").report()["job"] + 1

    delays: list[float] = []
    # Compactions come and go, so each tenth of the run is averaged.
    commit_times, file_counts, busy = [], [], 0.0
    with subprocess.Popen(project.command("load", "--follow"), stdout=subprocess.DEVNULL) as follower:
        stream.start()
        try:
            with PeakMemory(follower.pid) as memory:
                for tenth in range(1, 11):
                    files = []
                    for _ in range(10):
                        delays += watch(project, stream, follower, commits // 100)
                        files.append(state(project)["files"])
                    before, busy = busy, busy_seconds(project, job)
                    commit_times.append((busy - before) / (commits // 10))
                    file_counts.append(statistics.mean(files))
                    print(f"  {tenth * commits // 10:>6} commits: {commit_times[-1] * 1000:.0f} ms each, {files} files")
        finally:
            stream.is_done.set()
            follower.send_signal(signal.SIGTERM)
    percentiles = statistics.quantiles(delays, n=100)
    case.figure("events a second", stream.rate())
    case.figure("median time until a query shows a change", percentiles[49], " s")
    case.figure("99th percentile", percentiles[98], " s", at_most=2)
    case.figure("longest", max(delays), " s")
    for name, series in [("commit time", commit_times), ("file count", file_counts)]:
        case.figure(f"{name}, last 30% over the 30% before", sum(series[7:]) / sum(series[4:7]), "x", at_most=1.25)
    case.figure("the follower's peak memory", memory.bytes / 1e6, " MB", at_most=1000)


def run(bench: Bench) -> None:
    if case := bench.case("backlog", "a million JSON events without schemas into 15 million rows"):
        backlog(bench, case)
    commits = max(bench.scaled(1000) // 100, 1) * 100
    title = f"{commits:,} commits at {EVENTS_PER_SECOND:,} events a second into 15 million rows"
    if (case := bench.case("follow", title)) and bench.options.silt:
        follow(bench, case, commits)
