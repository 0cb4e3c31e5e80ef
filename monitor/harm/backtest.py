"""Trying a model on shifts whose cost is known: the archive's, and made-up ones where it is thin."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy

from monitor.archive import sample
from monitor.classifier import Classifier
from monitor.harm.curve import Curve, SurpriseMap
from monitor.harm.exam import MIN_TEST_DOCUMENTS, Exam, Trial
from monitor.harm.formula import Backtest
from monitor.harm.judge import Opinion
from monitor.harm.shifts import mixed, word_replacement
from monitor.harm.signals import Answers, Yardstick
from monitor.text.features import Terms
from monitor.text.words import Words

ENOUGH_DOMAINS = 3  # with fewer to backtest on, the archive is thin
YARDSTICK_DOCUMENTS = 3000


class Backtests:
    def __init__(self, exam: Exam, trial: Trial, surprise: SurpriseMap | None = None) -> None:
        self._exam, self._trial, self._archive, self._surprise = exam, trial, exam.archive, surprise
        self._home = sample(trial.studied & trial.fair & self._archive.typical, YARDSTICK_DOCUMENTS)
        stated = trial.predictions.confidence
        self.has_confidence = bool(np.isfinite(stated[self._home]).any())
        self.confidence = Curve(np.array([0.0, 1.0]), np.array([0.0, 1.0]))
        if not self.has_confidence:  # with no baseline, any elsewhere says nothing
            self.confidence = Curve(np.zeros(1), np.full(1, np.nan))
        elif trial.model is None:
            self.confidence = _confidence_curve(stated[self._home], trial.right[self._home])
        self.answers = Answers(trial.predicted, self.confidence(stated), exam.familiar)
        self.yardstick = Yardstick.of(self.answers, self._archive.label, self._home)

    def run(self) -> list[Backtest]:
        """Each domain is seen by a judge that never learned from it."""
        studied, judged = (
            self._trial.studied[:, None],
            (self._exam.familiar.classes, self._exam.blind.classes),
        )
        known = np.where(self._trial.studied, self._exam.familiar.known, self._exam.blind.known)
        blind = replace(
            self.answers, opinion=replace(self._exam.blind, classes=np.where(studied, *judged), known=known)
        )
        away = dict(self._new_domains())
        tests = [self._test(self.yardstick, blind, rows, name) for name, rows in away.items()]
        tests += self._by_twins()
        if len(tests) < ENOUGH_DOMAINS:
            tests += [self._test(self.yardstick, blind, mixed(self._home, rows)) for rows in away.values()]
            tests += self._with_words_replaced(self._trial.model) if self._trial.model else []
        return tests

    def surprises(self, rows: np.ndarray) -> np.ndarray:
        """Zero where they are not needed, or where the topics have seen the documents."""
        if self.has_confidence or not self._surprise or self._trial.studied[rows].all():
            return np.zeros(len(rows))
        return np.where(
            self._trial.studied[rows], 0, self._surprise.surprise.scores(self._archive.words(rows))
        )

    def _new_domains(self) -> Iterator[tuple[str, np.ndarray]]:
        for name in self._archive.names:
            rows = np.flatnonzero(self._trial.tests(name) & ~self._trial.studied)
            stated = np.isfinite(self.answers.confidence[rows]).any()
            if len(rows) >= MIN_TEST_DOCUMENTS and stated == self.has_confidence:
                yield name, rows

    def _by_twins(self) -> Iterator[Backtest]:
        """A model that learned from several domains cannot be new to one, so the judge stands in for it."""
        archive = self._archive
        studied = [name for name in archive.names if self._trial.studied[archive.rows_of(name)].all()]
        if len(studied) > 1:
            twin = Yardstick.of(_own_answers(self._exam.familiar), archive.label, self._home)
            answers = _own_answers(self._exam.blind)
            for name in studied:
                if len(rows := np.flatnonzero(archive.rows_of(name) & archive.typical)) >= MIN_TEST_DOCUMENTS:
                    yield self._test(twin, answers, rows, name)

    def _test(
        self, yardstick: Yardstick, answers: Answers, rows: np.ndarray, domain: str | None = None
    ) -> Backtest:
        reading = yardstick.read(
            answers[rows], self._surprise.at(self.surprises(rows)) if self._surprise else 0.0
        )
        accuracy = float(np.mean(answers.predicted[rows] == self._archive.label[rows]))
        return Backtest(reading, accuracy, 1 / (1 / len(rows) + 1 / len(self._home)), domain)

    def _with_words_replaced(self, model: Classifier) -> list[Backtest]:
        """Measured against the same documents unchanged, so that their own luck cancels."""

        def answers(words: Words) -> Answers:
            given = model.predict(terms := Terms.of(words))
            return Answers(
                given.indices(self._archive.classes), given.confidence, self._exam.judge.opinion(terms)
            )

        if np.sum(self._archive.rows_of(self._archive.anchor) & self._archive.held_out) < MIN_TEST_DOCUMENTS:
            return []
        labels, versions = word_replacement(self._archive)
        unchanged, *shifted = map(answers, versions)
        before = Yardstick.of(unchanged, labels, np.arange(len(labels)))
        return [
            Backtest(before.read(each), float(np.mean(each.predicted == labels)), len(labels))
            for each in shifted
        ]


def _own_answers(opinion: Opinion) -> Answers:
    return Answers(opinion.classes.argmax(axis=1), opinion.classes.max(axis=1), opinion)


def _confidence_curve(stated: np.ndarray, right: np.ndarray) -> Curve:
    """Accuracy in each of a few bands of confidence, made to rise."""
    known = np.isfinite(stated)
    edges = np.quantile(stated[known], np.linspace(0, 1, min(2 + known.sum() // 100, 11))[1:-1])
    _, band, sizes = np.unique(np.searchsorted(edges, stated[known]), return_inverse=True, return_counts=True)
    rising = scipy.optimize.isotonic_regression(np.bincount(band, right[known]) / sizes, weights=sizes).x
    return Curve(np.bincount(band, stated[known]) / sizes, rising)
