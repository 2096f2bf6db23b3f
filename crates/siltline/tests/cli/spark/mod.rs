//! Views and rewrites on Spark.
