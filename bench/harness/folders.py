"""Work folders, and putting one back to how it was before a timed run."""

import os
import shutil
from pathlib import Path

CHANGED_IN_PLACE = {".duckdb", ".ducklake", ".wal", ".db", ".sqlite"}
LINK_FROM_BYTES = 1 << 20


def remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


def fresh(folder: Path) -> Path:
    remove(folder)
    folder.mkdir(parents=True)
    return folder


def mirror(source: Path, target: Path) -> None:
    """Makes `target` equal to `source`. Large immutable files are linked, not copied."""

    def link_or_copy(old: str, new: str) -> None:
        if Path(old).suffix in CHANGED_IN_PLACE or os.path.getsize(old) < LINK_FROM_BYTES:
            shutil.copy2(old, new)
        else:
            os.link(old, new)

    remove(target)
    if source.exists():
        shutil.copytree(source, target, symlinks=True, copy_function=link_or_copy)
