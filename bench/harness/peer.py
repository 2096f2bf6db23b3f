"""Runs a peer in a Python process of its own, and times it there, without its start-up."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import folders
from harness.memory import PeakMemory
from harness.options import TOOLS, BenchError
from harness.rows import Rows

Peer = Callable[..., Rows | None]
"""A module-level function of a `Trial` and JSON values. It gives the rows that it ended with."""


class Trial:
    """A peer prepares `folder`, then does its work under `timed()` in each of the `runs()`."""

    def __init__(self, base: Path, runs: int) -> None:
        self.folder = folders.fresh(base / "work")
        self.seconds: list[float] = []
        self._start = base / "start"
        self._runs = runs

    def runs(self) -> Iterator[int]:
        """Each run starts from the folder as it was before the first."""
        folders.mirror(self.folder, self._start)
        for run in range(self._runs):
            folders.mirror(self._start, self.folder)
            os.sync()
            yield run

    @contextmanager
    def timed(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds.append(time.perf_counter() - start)


def measure(peer: Peer, arguments: tuple[Any, ...], base: Path, runs: int) -> tuple[float, int, Rows | None]:
    """The best time, the peak memory of the whole child, and the rows."""
    venv = getattr(sys.modules[peer.__module__], "VENV", "bench-venv")
    call = json.dumps([peer.__module__, peer.__name__, str(folders.fresh(base)), runs, arguments], default=str)
    command = [str(TOOLS / venv / "bin/python"), "-m", "harness.child", call]
    environment = os.environ | {
        "RUNTIME__DLTHUB_TELEMETRY": "false",
        "RUNTIME__LOG_LEVEL": "ERROR",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    try:
        process = subprocess.Popen(command, cwd=base, env=environment)
        with PeakMemory(process.pid) as memory:
            if process.wait() != 0:
                raise BenchError(f"{peer.__module__}.{peer.__name__} ended with {process.returncode}")
        seconds, rows = json.loads((base / "result.json").read_text())
        return seconds, memory.bytes, Rows(*rows) if rows else None
    finally:
        folders.remove(base)
