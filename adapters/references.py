"""Fitting a reference on whichever vectors the user chose."""

from dataclasses import dataclass, replace

from adapters.embedding import Vectors, load_table
from adapters.transformer import Transformer
from monitor.drift.fitting import Selection, fit_reference
from monitor.drift.reference import Reference
from monitor.progress import Report, within
from monitor.records import Record
from monitor.text.given import encoded
from monitor.text.vectors import EmbeddingTable

_ENCODED_AT_ONCE = 256


@dataclass(frozen=True)
class VectorSource:
    """With neither, the vectors are the records' own."""

    table: EmbeddingTable | None = None
    transformer: Transformer | None = None

    @classmethod
    def load(cls, vectors: Vectors, name: str) -> "VectorSource":
        return cls(
            load_table(name) if vectors == "table" else None,
            Transformer(name) if vectors == "transformer" else None,
        )

    def fit(self, selection: Selection, report: Report) -> Reference:
        if self.transformer:
            records: list[Record] = []
            while (done := len(records)) < len(selection.records):
                report("Running the transformer", 0.8 * done / len(selection.records))
                records += encoded(selection.records[done : done + _ENCODED_AT_ONCE], self.transformer)
            selection, report = replace(selection, records=records), within(report, 0.8, 1)
        return fit_reference(selection, self.table, report=report)
