"""Turns an exception into one line, and the script's line that it came from."""

import re
import traceback
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException, PythonException

from siltline_link import Refused

SCRIPT = "<script>"
"""The file name under which a script is compiled."""

LONGEST_MESSAGE = 1000
IN_SQL = re.compile(r"; line (\d+) pos \d+;?$| \(line (\d+), pos \d+\)$|^== SQL \(line (\d+),", re.MULTILINE)
IN_PYTHON = re.compile(rf'File "{SCRIPT}", line (\d+)|^{SCRIPT}:(\d+)', re.MULTILINE)


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


def _java_message(error: Any) -> str:
    root = error
    while (cause := root.getCause()) is not None:
        root = cause
    outer, inner = _first_line(error.getMessage() or ""), _first_line(root.toString())
    # A message that starts with one of Spark's error classes is worth reading; others only wrap their cause.
    if not outer.startswith("["):
        return inner
    return outer if root is error else f"{outer} ({inner})"


def _message(error: BaseException) -> str:
    if isinstance(error, Refused):
        return str(error)
    if isinstance(error, Py4JJavaError):
        return _java_message(error.java_exception)
    if isinstance(error, PythonException):
        # A worker's traceback, whose message is the first unindented line after the last frame.
        after_frames = str(error).split("\nJVM stacktrace:")[0].rpartition('  File "')[2].splitlines()[1:]
        return next((line for line in after_frames if line[:1].strip()), _first_line(str(error)))
    if isinstance(error, PySparkException):
        return _first_line(str(error))
    return f"{type(error).__name__}: {error.msg if isinstance(error, SyntaxError) else error}"


def _line(error: BaseException, language: str | None) -> int | None:
    if isinstance(error, SyntaxError) and error.filename == SCRIPT:
        return error.lineno
    # Spark runs a line's work only later, and then names the line in its message.
    if named := (IN_SQL if language == "sparksql" else IN_PYTHON).findall(str(error)):
        return int("".join(named[-1]))
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == SCRIPT]
    return frames[-1].lineno if frames else None


def describe(error: BaseException, language: str | None) -> dict[str, Any]:
    message = re.sub(r"\s*SQLSTATE: \w+", "", IN_SQL.sub("", _message(error))).rstrip(";")
    return {"message": message[:LONGEST_MESSAGE], "line": _line(error, language)}
