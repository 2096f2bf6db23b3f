"""The Spark application: does Siltline's tasks one after another, until its socket closes."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JError
from pyspark import SparkContext
from pyspark.sql import SparkSession

from siltline_errors import describe
from siltline_frames import keep_values_exact, rewrite
from siltline_link import Link
from siltline_views import bind_placeholders, run_view


def new_session() -> SparkSession:
    """No task sees another's settings, temporary views or cached rows. A script may even stop Spark."""
    spark = SparkSession.builder.getOrCreate().newSession()
    spark.catalog.clearCache()
    keep_values_exact(spark)
    return spark


def perform(link: Link, task: dict[str, Any]) -> Any:
    spark = new_session()
    spark.sparkContext.setJobDescription(task["title"])
    if task["kind"] == "view":
        return run_view(link, spark, task)
    rewrite(spark, task["groups"], task["output"])
    return {}


def jvm_is_alive() -> bool:
    try:
        return bool(SparkContext._jvm is not None and SparkContext._jvm.System.getProperty("java.version"))
    except (OSError, Py4JError):
        return False


def main() -> None:
    folder = Path(__file__).parent
    try:
        link = Link(str(folder / "socket"))
    finally:
        # Spark has read its settings by now, and they may hold secrets.
        shutil.rmtree(folder, ignore_errors=True)
    # Scripts may import modules from the project's folder.
    sys.dont_write_bytecode = True
    sys.path.append(os.getcwd())
    try:
        bind_placeholders(link, SparkSession.builder.getOrCreate())
    except Exception as error:
        return link.send("failed", describe(error, None))
    link.send("done", {})
    while task := link.receive():
        try:
            link.send("done", perform(link, task))
        except BaseException as error:
            if not jvm_is_alive():
                # Siltline then reports how the application ended.
                os._exit(1)
            link.send("failed", describe(error, task.get("language")))


main()
