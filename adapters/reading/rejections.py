"""Records that could not be used."""

from dataclasses import dataclass
from typing import Literal

Reason = Literal[
    "ambiguous",
    "bad_confidence",
    "bad_embedding",
    "bad_encoding",
    "bad_json",
    "bad_label",
    "bad_probabilities",
    "bad_row",
    "bad_text",
    "bad_time",
    "cut_line",
    "damaged_file",
    "empty_text",
    "missing_text",
    "tombstone",
    "too_deep",
    "too_large",
    "wrong_format",
]

MAX_RECORD_BYTES = 16 << 20
RAW_BYTES_KEPT = 2048


@dataclass(frozen=True)
class Rejection:
    reason: str  # one of a small fixed set, since it becomes a metric label
    position: str  # such as "stream/a.jsonl:17"
    detail: str  # the cause in words; safe to log, so it quotes no document
    raw: bytes  # the start of the record, for the dead-letter table


class Refusal(Exception):
    """Raised where a fault is found, and turned into a Rejection where the position is known."""

    def __init__(self, reason: Reason, detail: str) -> None:
        self.reason = reason
        self.detail = detail

    def at(self, position: str, raw: bytes) -> Rejection:
        return Rejection(self.reason, position, self.detail, raw[:RAW_BYTES_KEPT])


def too_large() -> Refusal:
    return Refusal("too_large", f"the record is over the limit of {MAX_RECORD_BYTES >> 20} MiB")


def bare_cr() -> Refusal:
    return Refusal("wrong_format", "the lines end in a bare CR; save the file with LF or CRLF")


def undecodable(encoding: str) -> Refusal:
    others = " or ".join([name for name in ("cp1252", "utf-16", "mac_roman") if name != encoding][:2])
    return Refusal(
        "bad_encoding",
        f"the text is not valid {encoding}; set `encoding` to the one it was saved in, such as {others}",
    )
