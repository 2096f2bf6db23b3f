"""A Siltline project, driven through the binary."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import folders
from harness.memory import PeakMemory
from harness.options import BenchError
from harness.rows import Rows, delta_rows

STATE = ("warehouse", ".silt")


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    stdout: str

    def report(self) -> dict[str, Any]:
        """What `--json` printed."""
        report: dict[str, Any] = json.loads(self.stdout)
        return report


class Project:
    def __init__(self, folder: Path, binary: Path | None) -> None:
        self.folder = folder
        self.environment = {"AWS_EC2_METADATA_DISABLED": "true"}
        self._binary = binary

    def write(self, relative: str, text: str) -> None:
        self._new_file(relative).write_text(text)

    def link(self, relative: str, source: Path) -> None:
        """Puts a data file into the project without copying it."""
        os.link(source, self._new_file(relative))

    def _new_file(self, relative: str) -> Path:
        path = self.folder / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        return path

    def table(self, name: str) -> Path:
        return self.folder.joinpath("warehouse/tables", *name.split(".", 1))

    def rows(self, name: str) -> Rows:
        return delta_rows(self.table(name))

    def command(self, *arguments: str) -> list[str]:
        return [str(self._binary), "-C", str(self.folder), *arguments]

    def silt(self, *arguments: str) -> Run:
        """Runs `silt`, which must succeed, and times the whole process."""
        command, environment = self.command(*arguments), os.environ | self.environment
        start = time.perf_counter()
        child = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        with PeakMemory(child.pid) as memory:
            stdout, stderr = child.communicate()
            seconds = time.perf_counter() - start
        if child.returncode != 0:
            raise BenchError(f"`{' '.join(command)}` ended with {child.returncode}:\n{stdout}{stderr}")
        return Run(seconds, memory.bytes, stdout)

    def save(self) -> None:
        """Notes the tables and the job history as they are now, for `restore`."""
        for name in STATE:
            folders.mirror(self.folder / name, self.folder / "saved" / name)

    def restore(self) -> None:
        for name in STATE:
            folders.mirror(self.folder / "saved" / name, self.folder / name)
