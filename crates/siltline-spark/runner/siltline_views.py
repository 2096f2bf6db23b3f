"""Runs a view's script. Siltline finds the `?` and the object names in SQL text, and lists the files."""

from collections.abc import Callable
from typing import Any

from pyspark.sql import DataFrame, SparkSession, functions

from siltline_errors import SCRIPT
from siltline_frames import read_rows, write_rows
from siltline_link import Link, Refused


def bind_placeholders(link: Link, spark: SparkSession) -> None:
    """From now on, SQL text passes through Siltline on its way to Spark."""

    def bind(text: Any) -> Any:
        if isinstance(text, list):
            return [bind(item) for item in text]
        return link.ask("bind", text) if isinstance(text, str) and "?" in text else text

    def binding(function: Callable[..., Any]) -> Callable[..., Any]:
        def bound(*arguments: Any, **named: Any) -> Any:
            return function(*map(bind, arguments), **{name: bind(value) for name, value in named.items()})

        return bound

    plain_sql = SparkSession.sql

    def sql(session: SparkSession, sqlQuery: str, args: Any = None, **named: Any) -> DataFrame:
        # With a list of `args`, the question marks are Spark's own parameters.
        query = link.ask("name_objects", sqlQuery if isinstance(args, list) else bind(sqlQuery))
        for view, name in query["views"].items():
            read_rows(session, link.ask("read", name)).createOrReplaceGlobalTempView(view)
        return plain_sql(session, query["sql"], args, **named)

    frames = type(spark.range(0))
    filter_rows = binding(frames.filter)
    for owner, name, replacement in [
        (frames, "filter", filter_rows),
        (frames, "where", filter_rows),
        (frames, "selectExpr", binding(frames.selectExpr)),
        (functions, "expr", binding(functions.expr)),
        (SparkSession, "sql", sql),
    ]:
        setattr(owner, name, replacement)


def run_view(link: Link, spark: SparkSession, task: dict[str, Any]) -> dict[str, Any]:
    if task["language"] == "sparksql":
        return write_rows(spark.sql(task["script"]), task["output"])
    saved: list[dict[str, Any]] = []

    def read(name: str) -> DataFrame:
        return read_rows(spark, link.ask("read", str(name)))

    def save(frame: DataFrame) -> None:
        if not isinstance(frame, DataFrame):
            raise Refused(f"`save` takes a Spark DataFrame, not a {type(frame).__name__}")
        if saved:
            raise Refused("`save` was called before. Join the results with `unionByName`, and save once")
        saved.append(write_rows(frame, task["output"]))

    try:
        names = {"__name__": "__main__", "spark": spark, "read": read, "save": save}
        exec(compile(task["script"], SCRIPT, "exec"), names)
    except SystemExit as stop:
        if stop.code:
            raise
    if not saved:
        raise Refused("the script never called `save`. End it with `save(df)`")
    return saved[0]
