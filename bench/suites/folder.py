"""One new file in a folder of many, against the time that listing the folder takes."""

import subprocess
import time
from pathlib import Path

from harness import Bench
from harness.case import Measurement

SCHEMA = '[tables.events]\nsource = "files"\npath = "in"\nkey = ["id"]\nincremental = {}\n'
LISTING = "listing"


def write_file(folder: Path, number: int) -> None:
    (folder / f"events_{number:07}.csv").write_text(f"id,amount\n{number},{number % 97}\n")


def seconds_to_list(folder: Path) -> float:
    """Names, sizes and modification times: the least that tells which files are new."""
    start = time.perf_counter()
    subprocess.run(
        ["find", str(folder), "-type", "f", "-size", "+0", "-mtime", "-1"], stdout=subprocess.DEVNULL, check=True
    )
    return time.perf_counter() - start


def run(bench: Bench) -> None:
    count = bench.scaled(100_000)
    if case := bench.case("one-new", f"one new file among {count:,}"):
        project = bench.project("one-new", SCHEMA)
        folder = project.folder / "data/in"
        folder.mkdir(parents=True)
        for number in range(count):
            write_file(folder, number)

        def load_and_add_one() -> None:
            case.figure("the first load, of all files", project.silt("load").seconds, " s")
            write_file(folder, count)

        case.silt(project, "load", setup=load_and_add_one, table="S.events")
        case.expect(f"SELECT range AS id, range % 97 AS amount FROM range({count + 1})")
        case.record(LISTING, Measurement(min(seconds_to_list(folder) for _ in range(bench.options.runs)), 0, None))
        case.time_over(LISTING, at_most=2)
