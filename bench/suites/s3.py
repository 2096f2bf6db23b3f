"""What an upsert downloads when the table is on S3 and the machine has nothing cached."""

import os
import random
import shutil
import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import Bench, BenchError, connect, free_port, orders, relation, rows_of, serve, tool

KEYS = {"access_key_id": "dummy-access-key", "secret_access_key": "dummy-secret-key", "region": "us-east-1"}


class Relay(socketserver.ThreadingTCPServer):
    """Stands before a server on loopback, counts its answers, and can lose or delay some."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target: int) -> None:
        super().__init__(("127.0.0.1", 0), Connection)
        self.target = target
        self.downloaded_bytes = 0
        self.requests = 0
        self.trouble = 0.0
        """The share of packets that break their connection. As many again are late."""
        self.counting = threading.Lock()

    def storage(self, lease: str = "30s") -> str:
        """The settings of `[project]` that keep the tables behind this relay."""
        options = KEYS | {"endpoint": f"http://127.0.0.1:{self.server_address[1]}", "lease": lease}
        pairs = ", ".join(f'{name} = "{value}"' for name, value in options.items())
        return f'storage = "s3://lake/warehouse"\nstorage_options = {{ {pairs} }}\n'

    def outside(self, table: str) -> tuple[str, dict[str, str]]:
        """A table's URL, and the options with which delta-rs reads it past the relay."""
        options = KEYS | {"endpoint": f"http://127.0.0.1:{self.target}", "allow_http": "true"}
        return f"s3://lake/warehouse/tables/{table.replace('.', '/')}", options

    def carry(self, source: socket.socket, sink: socket.socket, answers: bool) -> None:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            while (data := source.recv(1 << 18)) and random.random() >= self.trouble:
                if random.random() < self.trouble:
                    time.sleep(0.3)
                with self.counting:
                    self.downloaded_bytes += len(data) if answers else 0
                    self.requests += answers and data.startswith(b"HTTP/1.1 ")
                sink.sendall(data)
        for end in source, sink:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Connection(socketserver.BaseRequestHandler):
    server: Relay

    def handle(self) -> None:
        with socket.create_connection(("127.0.0.1", self.server.target)) as target:
            threading.Thread(target=self.server.carry, args=(self.request, target, False), daemon=True).start()
            self.server.carry(target, self.request, answers=True)


@contextmanager
def minio(folder: Path) -> Iterator[Relay]:
    """An S3 server with the empty bucket `lake`."""
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # for delta-rs in this process
    (folder / "data/lake").mkdir(parents=True)
    environment = {"HOME": str(folder), "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    environment |= {"MINIO_ROOT_USER": KEYS["access_key_id"], "MINIO_ROOT_PASSWORD": KEYS["secret_access_key"]}
    port = free_port()
    command = [tool("minio"), "server", str(folder / "data"), "--address", f"127.0.0.1:{port}"]
    with serve(command, port, env=environment), Relay(port) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield relay
        relay.shutdown()


def run(bench: Bench) -> None:
    import deltalake
    import pyarrow

    case = bench.case("upsert", "1,000 rows into 15 million on S3, from an empty cache")
    if case is None or bench.options.silt is None:
        return
    table = bench.tpch("orders", 10)
    update = orders.changes(bench, table, 1000)
    with minio(bench.folder("server")) as relay:
        project = orders.project(bench, "upsert", table, f"{orders.KEY}\n{orders.INCREMENTAL}")
        project.write("silt.toml", f'[project]\n{relay.storage()}[sources.files]\nurl = "data"\n')
        case.figure("the full load", project.silt("load").seconds, " s")
        url, options = relay.outside(orders.TABLE)
        sizes = pyarrow.table(deltalake.DeltaTable(url, storage_options=options).get_add_actions())["size_bytes"]
        table_bytes = sum(sizes.to_pylist())

        shutil.rmtree(project.folder / ".silt")
        project.link("data/changes.parquet", update)
        relay.downloaded_bytes = relay.requests = 0
        case.figure("the upsert", project.silt("load").seconds, " s")
        case.figure("requests", relay.requests)
        case.figure("the table's Parquet", table_bytes / 1e6, " MB")
        case.figure("downloaded, with headers", relay.downloaded_bytes / 1e6, " MB")
        case.figure("downloaded, of the table's bytes", 100 * relay.downloaded_bytes / table_bytes, "%", at_most=5)

        query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(url, storage_options=options))
        rows = rows_of(connect().from_arrow(pyarrow.RecordBatchReader.from_stream(query.execute("SELECT * FROM t"))))
        if rows != (expected := rows_of(relation(orders.upserted(table, update)))):
            raise BenchError(f"silt ended with {rows}, not {expected}")
