"""Kafka topics as a source: a thread consumes into bounded buffers, and `poll` merges and parses them."""

from adapters.sources.kafka.source import KafkaSource

__all__ = ["KafkaSource"]
