"""Trying a model on shifts whose cost is known: the archive's, and made-up ones where it is thin."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import optimize

from monitor.classifier import Classifier
from monitor.harm.curve import Curve, SurpriseMap, fit_surprise
from monitor.harm.exam import Exam, Trial
from monitor.harm.formula import Backtest
from monitor.harm.judge import Opinion
from monitor.harm.shifts import ALPHAS, mixed, with_words_from
from monitor.harm.signals import Answers, Yardstick
from monitor.text.features import Terms
from monitor.text.words import Words, split_words
from monitor.training.linear import fit_classifier

MIN_DOCUMENTS = 20
ENOUGH_DOMAINS = 3  # with fewer to backtest on, the archive is thin
YARDSTICK_DOCUMENTS = 3000
SHIFTED_DOCUMENTS = 1000


class Backtests:
    def __init__(self, exam: Exam, trial: Trial, surprise: SurpriseMap | None = None) -> None:
        """`surprise` spares fitting the same topics again."""
        self.exam, self.trial, self._archive, self._earlier = exam, trial, exam.archive, surprise
        self._rng = np.random.default_rng(0)
        self.home = self._sample(trial.studied & trial.fair & self._archive.typical, YARDSTICK_DOCUMENTS)
        stated = trial.predictions.confidence
        self.has_confidence = bool(np.isfinite(stated[self.home]).any())
        self.confidence = Curve(np.array([0.0, 1.0]), np.array([0.0, 1.0]))
        if not self.has_confidence:  # with no baseline, any elsewhere says nothing
            self.confidence = Curve(np.zeros(1), np.full(1, np.nan))
        elif trial.model is None:
            self.confidence = _confidence_curve(stated[self.home], trial.right[self.home])
        self.answers = Answers(trial.predicted, self.confidence(stated), exam.familiar)
        self.yardstick = Yardstick.of(self.answers, self._archive.label, self.home)

    def rows(self, name: str) -> np.ndarray:
        """Those that test the model on a domain, or none if they are too few."""
        rows = np.flatnonzero(self.trial.tests(name))
        return rows if len(rows) >= MIN_DOCUMENTS else rows[:0]

    @cached_property
    def real(self) -> list[Backtest]:
        """Each domain, as seen by a judge that never learned from it."""
        archive, trial, blind = self._archive, self.trial, self.exam.blind
        if len(archive.names) < 2:
            return []
        tests = [
            self._test(self.yardstick, replace(self.answers, opinion=blind), rows) for rows in self._away
        ]
        # A model cannot be tried on a new domain if it learned from them all, so the judge stands in for it.
        studied = [rows for name in archive.names if trial.studied[(rows := archive.rows_of(name))].all()]
        if len(studied) > 1:
            twin = Yardstick.of(_own_answers(self.exam.familiar), archive.label, self.home)
            studied = [np.flatnonzero(rows & archive.typical) for rows in studied]
            tests += [self._test(twin, _own_answers(blind), r) for r in studied if len(r) >= MIN_DOCUMENTS]
        return tests

    @cached_property
    def made_up(self) -> list[Backtest]:
        if len(self.real) >= ENOUGH_DOMAINS:
            return []
        judged = replace(self.exam.familiar, classes=self.exam.familiar.classes.copy())
        for rows in self._away:
            judged.classes[rows] = self.exam.blind.classes[rows]
        answers = replace(self.answers, opinion=judged)
        tests = [
            self._test(self.yardstick, answers, mixed(self.home, rows, self._rng)) for rows in self._away
        ]
        if self.trial.model and len(self._unseen) >= MIN_DOCUMENTS:
            tests += self._word_replacement(self.trial.model)
        return [replace(test, made_up=True) for test in tests]

    @cached_property
    def surprise(self) -> SurpriseMap | None:
        """For the user's own model. A built-in one stands in where it has no recorded answers."""
        archive, trial = self._archive, self.trial
        if trial.model or len(self._unseen) < MIN_DOCUMENTS // 2:
            return None
        anchor = archive.rows_of(archive.anchor)
        texts = [archive.records[row].text for row in np.flatnonzero(anchor)]
        surprise = self._earlier.surprise if self._earlier else fit_surprise(texts, archive.held_out[anchor])
        stand_in, chance = fit_classifier(archive.only(anchor), anchor[anchor]), 1 / len(archive.classes)

        def accuracy(words: Words, rows: np.ndarray) -> float:
            return float(
                np.mean(stand_in.probabilities(Terms.of(words)).argmax(axis=1) == archive.label[rows])
            )

        usual = accuracy(self._words(self._unseen), self._unseen)
        scale = min(max(self.yardstick.accuracy - chance, 0) / max(usual - chance, 0.05), 2)
        points = [(0.0, 0.0)]
        for words in self._replaced():
            points.append((surprise.scores(words).mean(), scale * (accuracy(words, self._unseen) - usual)))
        for name in archive.names:
            if name != archive.anchor:
                recorded = self.rows(name)
                rows = self._sample(archive.rows_of(name), SHIFTED_DOCUMENTS // 3)
                level, fall = (
                    surprise.scores(words := self._words(rows)).mean(),
                    accuracy(words, rows) - usual,
                )
                fall = (
                    trial.right[recorded].mean() - self.yardstick.accuracy if len(recorded) else scale * fall
                )
                points += [(level, fall), (level / 2, fall / 2)]  # mixed with the anchor, both are halved
        levels, changes = np.array(sorted(point for point in points if point[0] > 0)).reshape(-1, 2).T
        falling = optimize.isotonic_regression(changes, increasing=False).x if len(changes) else changes
        return SurpriseMap(surprise, Curve(np.append(0, levels), np.append(0, np.minimum(falling, 0))))

    def surprises(self, rows: np.ndarray) -> np.ndarray:
        """Zero where they are not needed, or where the topics have seen the documents."""
        if self.has_confidence or not self.surprise or self.trial.studied[rows].all():
            return np.zeros(len(rows))
        return np.where(self.trial.studied[rows], 0, self.surprise.surprise.scores(self._words(rows)))

    @cached_property
    def _away(self) -> list[np.ndarray]:
        """The rows of each domain that is new to the model."""
        domains = (self.rows(name) for name in self._archive.names)
        return [
            rows
            for rows in domains
            if not self.trial.studied[rows].all()
            and np.isfinite(self.answers.confidence[rows]).any() == self.has_confidence
        ]

    @cached_property
    def _unseen(self) -> np.ndarray:
        """Rows of the anchor that neither the model nor the judge has seen."""
        return self._sample(
            self._archive.rows_of(self._archive.anchor) & self._archive.held_out, SHIFTED_DOCUMENTS
        )

    def _test(self, yardstick: Yardstick, answers: Answers, rows: np.ndarray) -> Backtest:
        reading = yardstick.read(
            answers[rows], self.surprise.at(self.surprises(rows)) if self.surprise else 0.0
        )
        return Backtest(
            reading, float(np.mean(answers.predicted[rows] == self._archive.label[rows])), len(rows)
        )

    def _word_replacement(self, model: Classifier) -> Iterator[Backtest]:
        """Measured against the same documents unchanged, so that their own luck cancels."""
        labels = self._archive.label[self._unseen]

        def answers(words: Words) -> Answers:
            given = model.predict(terms := Terms.of(words))
            return Answers(
                given.indices(self._archive.classes), given.confidence, self.exam.judge.opinion(terms)
            )

        unchanged = Yardstick.of(answers(self._words(self._unseen)), labels, np.arange(len(labels)))
        for shifted in map(answers, self._replaced()):
            yield Backtest(unchanged.read(shifted), float(np.mean(shifted.predicted == labels)), len(labels))

    def _replaced(self) -> Iterator[Words]:
        """The unseen documents at each α. Donors come from other domains, where there are some."""
        elsewhere = ~self._archive.rows_of(self._archive.anchor)
        donors = self._sample(elsewhere, SHIFTED_DOCUMENTS) if elsewhere.any() else self._unseen
        words, theirs = self._words(self._unseen), self._words(donors)
        return (with_words_from(theirs, words, alpha, self._rng) for alpha in ALPHAS)

    def _words(self, rows: np.ndarray) -> Words:
        return split_words([self._archive.records[row].text for row in rows])

    def _sample(self, mask: np.ndarray, most: int) -> np.ndarray:
        return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(mask))[:most])


def _own_answers(opinion: Opinion) -> Answers:
    return Answers(opinion.classes.argmax(axis=1), opinion.classes.max(axis=1), opinion)


def _confidence_curve(stated: np.ndarray, right: np.ndarray) -> Curve:
    """Accuracy in each of a few bands of confidence, made to rise."""
    known = np.isfinite(stated)
    edges = np.quantile(stated[known], np.linspace(0, 1, min(2 + known.sum() // 100, 11))[1:-1])
    _, band, sizes = np.unique(np.searchsorted(edges, stated[known]), return_inverse=True, return_counts=True)
    rising = optimize.isotonic_regression(np.bincount(band, right[known]) / sizes, weights=sizes).x
    return Curve(np.bincount(band, stated[known]) / sizes, rising)
