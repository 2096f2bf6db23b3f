"""The connection to Siltline: one JSON message a line, over a Unix socket."""

import json
import os
import queue
import socket
import threading
from typing import Any


class Refused(Exception):
    """Something that a script may not do. The text is a whole message."""


class Link:
    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(path)
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._asking = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        # The socket closes when Siltline is done, cancelled or killed. Spark's JVM ends with this process.
        try:
            for line in self._socket.makefile("rb"):
                self._inbox.put(json.loads(line))
        finally:
            os._exit(0)

    def receive(self) -> Any:
        return self._inbox.get()

    def send(self, kind: str, content: Any) -> None:
        text = json.dumps({kind: content}, ensure_ascii=False)
        self._socket.sendall(text.encode(errors="replace") + b"\n")

    def ask(self, kind: str, content: Any) -> Any:
        # A script may have threads of its own.
        with self._asking:
            self.send("ask", {kind: content})
            reply = self.receive()
        if "Err" in reply:
            raise Refused(reply["Err"])
        return reply["Ok"]
