"""A full load from MariaDB, which shares the machine with the tool that reads it."""

import getpass
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import Bench, free_port, orders, serve, tool
from peers import dlt_pipeline

SCHEMA = f'[tables.orders]\nsource = "shop"\ntable = "orders"\n{orders.KEY}\n'
COLUMNS = """o_orderkey BIGINT PRIMARY KEY, o_custkey BIGINT, o_orderstatus VARCHAR(1), o_totalprice DECIMAL(15, 2),
    o_orderdate DATE, o_orderpriority VARCHAR(15), o_clerk VARCHAR(15), o_shippriority INT, o_comment VARCHAR(79)"""
# dlt's other backends build Python objects row by row, as `pyarrow` does, and then convert them more slowly.
DLT_BACKENDS = {"dlt": "connectorx", "dlt-pyarrow": "pyarrow"}


@contextmanager
def mariadb_with(csv: Path) -> Iterator[str]:
    """A server that holds `orders` in memory. Gives its URL."""
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        shared = ["--no-defaults", f"--user={getpass.getuser()}", f"--datadir={folder}/data"]
        install = [tool("mariadb-install-db"), *shared, "--auth-root-authentication-method=normal"]
        subprocess.run(install, check=True, capture_output=True)
        listen = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        tuning = ["--innodb-buffer-pool-size=512M", "--character-set-server=utf8mb4"]
        with serve([tool("mariadbd"), *shared, *listen, *tuning], port):
            fill = f"""CREATE DATABASE shop; CREATE TABLE shop.orders ({COLUMNS});
                LOAD DATA LOCAL INFILE '{csv}' INTO TABLE shop.orders
                FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' IGNORE 1 LINES"""
            client = [tool("mariadb"), "--no-defaults", "--local-infile", "-u", "root", "-S", f"{folder}/socket"]
            subprocess.run([*client, "-e", fill], check=True)
            yield f"mysql://root@127.0.0.1:{port}/shop"


def run(bench: Bench) -> None:
    if case := bench.case("full", "1.5 million rows, with a key"):
        with mariadb_with(bench.tpch("orders", 1, "csv")) as url:
            case.silt(bench.project("full", SCHEMA, f'[sources.shop]\nurl = "{url}"\n'), "load", table=orders.TABLE)
            for label, backend in DLT_BACKENDS.items():
                case.peer(label, dlt_pipeline.from_database, url.replace("mysql:", "mysql+pymysql:"), backend)
        for label in DLT_BACKENDS:
            case.faster_than(label, 3)
