//! Change logs: Debezium events from Kafka or from files.
