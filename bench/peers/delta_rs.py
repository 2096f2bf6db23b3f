"""delta-rs, through its Python package."""

from harness import Rows, Trial, delta_rows


def create(trial: Trial, orders: str) -> None:
    """Writes a Parquet file's rows as the Delta table in the trial's folder."""
    import deltalake
    import pyarrow.dataset

    deltalake.write_deltalake(trial.folder, pyarrow.dataset.dataset(orders).scanner().to_reader())


def upsert(trial: Trial, orders: str, changes: str) -> Rows:
    import deltalake
    import pyarrow.parquet

    create(trial, orders)
    for _ in trial.runs():
        table = deltalake.DeltaTable(trial.folder)
        with trial.timed():
            source = pyarrow.parquet.read_table(changes)
            merge = table.merge(source, "t.o_orderkey = s.o_orderkey", source_alias="s", target_alias="t")
            merge.when_matched_update_all().when_not_matched_insert_all().execute()
    return delta_rows(trial.folder)


def purge(trial: Trial, orders: str, condition: str) -> Rows:
    import deltalake

    create(trial, orders)
    for _ in trial.runs():
        table = deltalake.DeltaTable(trial.folder)
        with trial.timed():
            table.delete(condition)
    return delta_rows(trial.folder)


def from_postgres(trial: Trial, url: str) -> Rows:
    import adbc_driver_postgresql.dbapi as adbc
    import deltalake
    import pyarrow

    for _ in trial.runs():
        with trial.timed(), adbc.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute("SELECT * FROM orders")
            batches = cursor.fetch_record_batch()
            # ADBC gives NUMERIC as text.
            price = pyarrow.field("o_totalprice", pyarrow.decimal128(15, 2))
            schema = batches.schema.set(batches.schema.get_field_index(price.name), price)
            cast = (batch.cast(schema) for batch in batches)
            deltalake.write_deltalake(trial.folder, pyarrow.RecordBatchReader.from_batches(schema, cast))
    return delta_rows(trial.folder)
