"""How records are spelled in a user's files and messages."""

from typing import Literal

from adapters.settings import Settings

Format = Literal["jsonl", "csv", "tsv", "lines", "parquet"]


class Fields(Settings):
    """The user's name for each field. A dotted name reaches into nested JSON."""

    text: str = "text"
    id: str = "id"
    time: str = "time"
    label: str = "label"
    prediction: str = "prediction"
    confidence: str = "confidence"
    probabilities: str = "probabilities"
    model: str = "model"
    score: str = "score"
    segment: str = "segment"
    embedding: str = "embedding"


class ReadOptions(Settings):
    fields: Fields = Fields()
    format: Format | None = None  # by default, from the file's name
    encoding: str = "utf-8"
    time_format: str | None = None
