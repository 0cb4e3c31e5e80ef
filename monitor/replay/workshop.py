"""The jobs of a replay. Policies that ask for the same one at the same time share its result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from monitor.archive import REFERENCE
from monitor.classifier import Model
from monitor.harm.exam import Exam
from monitor.labels.hindsight import Lessons
from monitor.labels.shelf import PERIOD_DOCUMENTS
from monitor.memory import JOB_DOCUMENTS, Memory
from monitor.records import Record
from monitor.text.features import Terms
from monitor.training.gate import Gate
from monitor.training.pipelines import Challenger, Domains, archive_of
from monitor.training.settings import TrainingSettings


@dataclass(frozen=True, eq=False)
class Candidate:
    after: int  # the window that it was trained after, or 0 at the start
    errors: np.ndarray  # that it would make in each window. Only the scoring sees these


class Workshop:
    """It keeps the history, and hands out only what has arrived by the window `now`."""

    def __init__(
        self, domains: Domains, windows: Sequence[Sequence[Record]], delay: int, settings: TrainingSettings
    ) -> None:
        """The windows are of one size, and the last has some label."""
        self._domains, self._windows, self.delay, self._settings = domains, windows, delay, settings
        self._terms = [Terms.of_records(window) for window in windows]
        self.now = 0
        self.candidates: list[Candidate] = []
        self._exams: dict[object, Exam] = {}
        self._challengers: dict[object, tuple[Challenger, Candidate]] = {}
        self._gates: dict[object, Gate] = {}

    def advance(self) -> None:
        self.now += 1
        self._exams, self._challengers, self._gates = {}, {}, {}

    def documents(self, seq: int) -> list[Record]:
        assert seq <= self.now
        return [replace(record, label=None) for record in self._windows[seq - 1]]

    def labels(self, seq: int) -> list[str | None]:
        assert seq <= self.now - self.delay
        return [record.label for record in self._windows[seq - 1]]

    def exam(self, lessons: Lessons) -> Exam:
        periods = tuple((period.name, period.first, period.last) for period in lessons.shelf.usable)
        if (asked := (periods, lessons.doubted_before)) not in self._exams:
            dated = {name: self._labelled(first, last) for name, first, last in periods}
            archive = archive_of({**self._domains, **dated}, lessons.doubted_before)
            if (found := (periods, tuple(archive.names))) not in self._exams:
                self._exams[found] = Exam.of(archive)
            self._exams[asked] = self._exams[found]
        return self._exams[asked]

    def target(self, memory: Memory) -> Sequence[Record]:
        if not self.now:
            return self._domains[REFERENCE][:JOB_DOCUMENTS]
        first = max(memory.regime.since, self.now - JOB_DOCUMENTS // len(self._windows[0]))
        windows = (
            self._windows[seq - 1] if seq <= self.now - self.delay else self.documents(seq)
            for seq in range(first, self.now + 1)
        )
        return [record for window in windows for record in window][-JOB_DOCUMENTS:]

    def train(self, memory: Memory) -> tuple[Challenger, Candidate]:
        exam = self.exam(memory.lessons)
        if (key := (exam, memory.regime.since)) not in self._challengers:
            challenger = Challenger.train(exam.archive, self.target(memory), self._settings)
            self.candidates.append(Candidate(self.now, self.errors(challenger.model)))
            self._challengers[key] = challenger, self.candidates[-1]
        return self._challengers[key]

    def gate(self, memory: Memory) -> Gate:
        exam = self.exam(memory.lessons)
        if (key := (exam, memory.regime.since)) not in self._gates:
            self._gates[key] = Gate(exam, self.target(memory))
        return self._gates[key]

    def errors(self, model: Model) -> np.ndarray:
        """In each window from the next on. Unlabelled documents fare as the nearest labelled ones do."""
        rates = {}
        for place in range(self.now, len(self._windows)):
            pairs = zip(
                self._windows[place], model.classifier.predict(self._terms[place]).labels, strict=True
            )
            if wrong := [record.label != answer for record, answer in pairs if record.label is not None]:
                rates[place] = np.mean(wrong)
        later = np.interp(range(self.now, len(self._windows)), list(rates), list(rates.values()))
        return np.pad(later * len(self._windows[0]), (self.now, 0))

    def _labelled(self, first: int, last: int) -> list[Record]:
        assert last <= self.now - self.delay
        records = (record for window in self._windows[first - 1 : last] for record in window)
        return [record for record in records if record.label is not None][:PERIOD_DOCUMENTS]
