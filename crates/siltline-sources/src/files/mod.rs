//! Files and folders: CSV, Parquet, spreadsheets, JSON and Avro.
