"""Peak memory of a process, without the files that it has mapped."""

import threading
from pathlib import Path
from typing import Self

SAMPLE_SECONDS = 0.005


class PeakMemory:
    """Samples Linux's `RssAnon`, for which the kernel keeps no high-water mark. Elsewhere it stays 0."""

    def __init__(self, pid: int) -> None:
        self.bytes = 0
        self._status = Path(f"/proc/{pid}/status")
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sample)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _sample(self) -> None:
        while not self._done.wait(SAMPLE_SECONDS):
            try:
                _, found, rest = self._status.read_bytes().partition(b"RssAnon:")
            except OSError:
                return
            if found:
                self.bytes = max(self.bytes, int(rest.split(maxsplit=1)[0]) * 1024)
