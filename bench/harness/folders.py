"""Work folders, and putting one back to how it was before a timed run."""

import os
import shutil
from pathlib import Path

NEVER_CHANGED = {".parquet", ".json", ".bin", ".run"}


def remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


def fresh(folder: Path) -> Path:
    remove(folder)
    folder.mkdir(parents=True)
    return folder


def mirror(source: Path, target: Path) -> None:
    """Makes `target` equal to `source`. Immutable files are linked, not copied."""

    def link_or_copy(old: str, new: str) -> None:
        if Path(old).suffix in NEVER_CHANGED:
            os.link(old, new)
        else:
            shutil.copy2(old, new)

    remove(target)
    if source.exists():
        shutil.copytree(source, target, symlinks=True, copy_function=link_or_copy)
