"""Polars' streaming engine."""

import duckdb

from harness import Rows, Trial, rows_of


def csv_to_parquet(trial: Trial, csv: str) -> Rows:
    import polars

    output = str(trial.folder / "orders.parquet")
    for _ in trial.runs():
        with trial.timed():
            polars.scan_csv(csv, try_parse_dates=True).sink_parquet(output)
    return rows_of(duckdb.read_parquet(output))
