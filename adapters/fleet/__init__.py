"""Many workers and one coordinator, which Kafka holds together."""
