"""DataFrames from Siltline's files, and back."""

import json
import re
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from pyspark.sql import DataFrame, SparkSession, types

from siltline_link import Refused

# Without these, Spark changes old dates and writes instants in a type that does not say it is one.
EXACT_PARQUET = {
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.writeLegacyFormat": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
}
# On object storage Siltline fetches a file at a time.
MOST_FILE_ROWS = 1 << 20
MOST_JOBS_AT_ONCE = 64
STORED = (
    types.BooleanType,
    types.NumericType,
    types.StringType,
    types.CharType,
    types.VarcharType,
    types.BinaryType,
    types.DateType,
    types.TimestampType,
    types.TimestampNTZType,
    types.UserDefinedType,
)


def keep_values_exact(spark: SparkSession) -> None:
    for name, value in EXACT_PARQUET.items():
        spark.conf.set(name, value)


def _parquet(spark: SparkSession, schema: types.StructType | str, paths: list[str]) -> DataFrame:
    # Spark takes every path as a pattern, and folders named `a=b` as columns.
    literal = [re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path) for path in paths]
    return spark.read.schema(schema).option("recursiveFileLookup", True).parquet(*literal)


def read_rows(spark: SparkSession, rows: dict[str, Any]) -> DataFrame:
    """The rows of some Parquet files, but for those at the listed positions."""
    schema = types.StructType.fromJson(json.loads(rows["schema"]))
    frame = _parquet(spark, schema, rows["whole_files"])
    if not rows["partial_files"]:
        return frame
    metadata = "_metadata"
    while metadata in map(str.lower, schema.names):
        metadata = "_" + metadata
    partial = _parquet(spark, schema, rows["partial_files"])
    dead = _parquet(spark, "file string, row long", rows["dead_rows"])
    is_dead = (partial[metadata]["file_name"] == dead["file"]) & (partial[metadata]["row_index"] == dead["row"])
    return frame.union(partial.join(dead, is_dead, "left_anti"))


def _stored_type(kind: types.DataType) -> types.DataType:
    """Text stands in for a type that Delta lacks. Spark would write an interval as a bare number."""
    if isinstance(kind, types.StructType):
        return types.StructType([types.StructField(field.name, _stored_type(field.dataType)) for field in kind])
    if isinstance(kind, types.ArrayType):
        return types.ArrayType(_stored_type(kind.elementType))
    if isinstance(kind, types.MapType):
        return types.MapType(_stored_type(kind.keyType), _stored_type(kind.valueType))
    return kind if isinstance(kind, STORED) else types.StringType()


def write_rows(frame: DataFrame, folder: str) -> dict[str, Any]:
    """Writes Parquet files into a new folder, and describes them."""
    fields, names = frame.schema.fields, frame.columns
    lowered = [name.lower() for name in names]
    if twice := sorted({name for name in names if lowered.count(name.lower()) > 1}):
        raise Refused(f"the result has more than one column named `{twice[0]}`. Rename or drop one of them")
    if not names:
        raise Refused("the result has no columns")
    for field in fields:
        # Even a cast that changes nothing would take the blame for an error in the script's expression.
        if (stored := _stored_type(field.dataType)).simpleString() != field.dataType.simpleString():
            frame = frame.withColumn(field.name, frame["`" + field.name.replace("`", "``") + "`"].cast(stored))
    keep_values_exact(frame.sparkSession)
    frame.write.option("maxRecordsPerFile", MOST_FILE_ROWS).parquet(folder)
    return {"untyped": [field.name for field in fields if isinstance(field.dataType, types.NullType)]}


def rewrite(spark: SparkSession, groups: list[dict[str, Any]], folder: str) -> None:
    """Each group is a Spark job of its own, which keeps the table's clustering and needs no shuffle."""
    context = spark.sparkContext
    title = context.getLocalProperty("spark.job.description")

    def write(number: int) -> None:
        context.setJobDescription(f"{title}: group {number + 1} of {len(groups)}")
        read_rows(spark, groups[number]).coalesce(1).write.parquet(f"{folder}/{number:06}")

    # More jobs than cores, so that dynamic allocation sees a backlog.
    with ThreadPoolExecutor(min(4 * context.defaultParallelism, MOST_JOBS_AT_ONCE)) as pool:
        try:
            for job in as_completed([pool.submit(write, number) for number in range(len(groups))]):
                job.result()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            context.cancelAllJobs()
            raise
