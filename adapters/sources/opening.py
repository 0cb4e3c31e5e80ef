"""From the config to its source."""

from adapters.config.schema import STANDARD_INPUT, Config
from adapters.sources.base import Positions, Source
from adapters.sources.files import FileSource
from adapters.sources.stdin import StdinSource


def source_kind(config: Config) -> str:
    """The name that the source's positions are stored under."""
    return "kafka" if config.source.kafka else "files"


def open_source(config: Config, positions: Positions, *, once: bool) -> Source:
    if config.source.kafka:
        from adapters.sources.kafka import KafkaSource

        return KafkaSource(config.source.kafka, config.stream_options, positions, once=once)
    if config.source.files == [STANDARD_INPUT]:
        return StdinSource(config.stream_options, once=once)
    return FileSource(config.source.files or [], config.stream_options, positions, once=once)
