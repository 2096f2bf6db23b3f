//! Views and rewrites on Apache Spark.
