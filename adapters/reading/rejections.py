"""Records that could not be used."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rejection:
    reason: str  # one of a small fixed set, since it becomes a metric label
    position: str  # such as "stream/a.jsonl:17"
    detail: str  # the cause in words; safe to log, so it quotes no document
    raw: bytes  # the start of the record, for the dead-letter table
