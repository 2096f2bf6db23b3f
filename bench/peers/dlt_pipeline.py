"""dlt, into a Delta table."""

from typing import Any

from harness import Rows, Trial, delta_rows


def from_database(trial: Trial, url: str, backend: Any = "connectorx") -> Rows:
    """Loads the table `orders`. `url` is SQLAlchemy's."""
    import dlt
    from dlt.sources.sql_database import sql_table

    for _ in trial.runs():
        destination = dlt.destinations.filesystem(str(trial.folder / "lake"))
        state = str(trial.folder / "state")
        pipeline = dlt.pipeline("bench", pipelines_dir=state, destination=destination, dataset_name="shop")
        with trial.timed():
            pipeline.run(sql_table(url, "orders", backend=backend), table_format="delta")
    return delta_rows(trial.folder / "lake/shop/orders")
