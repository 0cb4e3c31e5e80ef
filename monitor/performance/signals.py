"""What each document shows of a model's accuracy without its label, and the sums of that over a window."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import scipy

from monitor.performance.confidence_check import LowConfidence
from monitor.performance.curve import Curve
from monitor.performance.proxy import ProxyOutput

MAX_SEGMENTS = 12  # a window keeps sums for its largest segments only
MAX_VERSIONS = 4
_QUANTILES = np.linspace(0, 1, 65)
# The threshold on the ranking score is softened over this share of the error rate, to make it less noisy.
_THRESHOLD_SOFTNESS = 0.25


class Signal(IntEnum):
    """The columns of a table of signals. Each runs from 0 to 1, and a rank is among labelled documents."""

    LIKELY_RIGHT = 0  # thresholded confidence (ATC), on the model's confidence and the proxy's support
    LIKELY_RIGHT_BY_PROXY = 1  # the same on the proxy model's support alone
    AGREEMENT = 2  # the proxy's probability for the answer, over that for its own
    KNOWN_TERMS_RANK = 3
    PROXY_CONFIDENCE_RANK = 4
    HAS_CONFIDENCE = 5
    CONFIDENCE = 6  # 0 where none was logged, like the next
    CONFIDENCE_RANK = 7


FAMILIARITY = [Signal.KNOWN_TERMS_RANK, Signal.PROXY_CONFIDENCE_RANK]


@dataclass(frozen=True, eq=False)
class Answers:
    """A row for each document."""

    predicted: np.ndarray  # an index into the proxy model's classes, or one past the end for any other
    confidence: np.ndarray  # NaN where the model logged none
    proxy_output: ProxyOutput

    def __getitem__(self, rows: np.ndarray) -> "Answers":
        return Answers(self.predicted[rows], self.confidence[rows], self.proxy_output[rows])


@dataclass(frozen=True, eq=False)
class SignalScales:
    """Turns answers into signals. They are built on ranks, so that a model's calibration does not matter."""

    confidence_rank: Curve
    known_terms_rank: Curve
    proxy_confidence_rank: Curve
    support_weight: float  # of the proxy's log-odds in the ranking score, beside the confidence's rank
    likely_right: Curve  # of the ranking score
    likely_right_by_proxy: Curve

    @classmethod
    def fit(cls, answers: Answers, right: np.ndarray | None) -> "SignalScales":
        """Without `right`, the error rate is taken to be the proxy model's disagreement with the answers."""
        stated, proxy = np.isfinite(answers.confidence), answers.proxy_output
        confidence_rank = _rank_curve(answers.confidence[stated])
        ranks, odds = (
            confidence_rank(answers.confidence[stated]),
            _log_odds(proxy.proxy_support(answers.predicted)),
        )
        if right is None:
            weight, error_rate = 0.5, float(np.mean(proxy.classes.argmax(axis=1) != answers.predicted))
        else:
            weight, error_rate = _support_weight(ranks, odds[stated], right[stated]), 1 - float(right.mean())
        return cls(
            confidence_rank,
            _rank_curve(proxy.known),
            _rank_curve(proxy.classes.max(axis=1)),
            weight,
            _soft_threshold((1 - weight) * ranks + weight * odds[stated], error_rate),
            _soft_threshold(odds, error_rate),
        )

    def signals(self, answers: Answers) -> np.ndarray:
        """A row for each document, and a column for each Signal."""
        proxy, stated = answers.proxy_output, self._stated(answers)
        support, proxy_confidence = proxy.proxy_support(answers.predicted), proxy.classes.max(axis=1)
        rank, odds = np.where(stated, self.confidence_rank(answers.confidence), 0), _log_odds(support)
        by_proxy = self.likely_right_by_proxy(odds)
        by_both = self.likely_right(self._ranking_score(rank, odds))
        return np.column_stack(
            [
                np.where(stated, by_both, by_proxy),
                by_proxy,
                support / proxy_confidence,
                self.known_terms_rank(proxy.known),
                self.proxy_confidence_rank(proxy_confidence),
                np.isfinite(answers.confidence),
                np.nan_to_num(answers.confidence),
                rank,
            ]
        )

    def certainty(self, answers: Answers) -> np.ndarray:
        """The score that ranks answers from the likeliest wrong to the likeliest right."""
        rank = np.where(self._stated(answers), self.confidence_rank(answers.confidence), 0.5)
        return self._ranking_score(rank, _log_odds(answers.proxy_output.proxy_support(answers.predicted)))

    def _stated(self, answers: Answers) -> np.ndarray:
        """Confidence says nothing if the reference's is constant."""
        return np.asarray(np.isfinite(answers.confidence) & (len(self.confidence_rank.knots) > 1))

    def _ranking_score(self, confidence_rank: np.ndarray, odds: np.ndarray) -> np.ndarray:
        return np.asarray((1 - self.support_weight) * confidence_rank + self.support_weight * odds)


@dataclass(frozen=True, eq=False)
class SignalSums:
    """Over the answered documents of a window, or of one segment of it."""

    answers: np.ndarray  # the count of each class, and last of any other answer
    signals: np.ndarray
    domains: np.ndarray  # how many documents resemble each labelled domain

    @cached_property
    def documents(self) -> int:
        return int(self.answers.sum())

    def __add__(self, other: "SignalSums") -> "SignalSums":
        return SignalSums(
            self.answers + other.answers, self.signals + other.signals, self.domains + other.domains
        )


@dataclass(frozen=True, eq=False)
class PerformanceSums:
    """Sums over documents, so that blocks add up to a window. Their size is linear in the classes."""

    whole: SignalSums
    segments: dict[str, SignalSums]
    likely_wrong: np.ndarray  # by answer
    second_choices: np.ndarray  # by class, over the documents whose answers are likely wrong
    familiarity: np.ndarray  # the FAMILIARITY signals × answers
    unanswered: int
    recoverable: float  # the mistakes that a retrain would mend
    versions: dict[str, int]  # the documents that name each `model`
    low_confidence: LowConfidence

    @property
    def documents(self) -> int:
        """Those that have an answer."""
        return self.whole.documents

    def __add__(self, other: "PerformanceSums") -> "PerformanceSums":
        segments = self.segments | other.segments
        for name in self.segments.keys() & other.segments.keys():
            segments[name] = self.segments[name] + other.segments[name]
        sizes = {name: sums.documents for name, sums in segments.items()}
        return PerformanceSums(
            self.whole + other.whole,
            {name: segments[name] for name in largest(sizes, MAX_SEGMENTS)},
            self.likely_wrong + other.likely_wrong,
            self.second_choices + other.second_choices,
            self.familiarity + other.familiarity,
            self.unanswered + other.unanswered,
            self.recoverable + other.recoverable,
            largest(Counter(self.versions) + Counter(other.versions), MAX_VERSIONS),
            self.low_confidence + other.low_confidence,
        )


def largest(counts: Mapping[str, int], most: int) -> dict[str, int]:
    """Ties go by name, so that the result does not depend on the order of the documents."""
    return dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:most])


def second_choices(
    answers: Answers, logged: Sequence[Mapping[str, float] | None], classes: Mapping[str, int]
) -> np.ndarray:
    """Each document's likeliest class but its answer: by its logged probabilities, or else the proxy's."""
    is_answer = np.arange(len(classes)) == answers.predicted[:, None]
    choices = np.where(is_answer, -1, answers.proxy_output.classes).argmax(axis=1)
    for row, probabilities in enumerate(logged):
        if probabilities and len(probabilities) > 1:
            second = sorted(probabilities, key=probabilities.__getitem__)[-2]
            choices[row] = classes.get(second, choices[row])
    return np.asarray(choices)


def _log_odds(support: np.ndarray) -> np.ndarray:
    """Scaled to about the spread of a rank."""
    return np.asarray(scipy.special.logit(np.clip(support, 1e-3, 1 - 1e-3)) / 7)


def _support_weight(ranks: np.ndarray, odds: np.ndarray, right: np.ndarray) -> float:
    """By logistic regression. Two made-up documents keep it defined where no answer is wrong."""
    from sklearn.linear_model import LogisticRegression

    features = np.vstack([np.column_stack([ranks, odds]), [[0, -0.5], [1, 0.5]]])
    by_rank, by_odds = LogisticRegression(C=12).fit(features, [*right, False, True]).coef_[0].clip(1e-6)
    return float(by_odds / (by_rank + by_odds))


def _rank_curve(values: np.ndarray) -> Curve:
    """From a value to the share of `values` below it. Ties count as half."""
    ordered = np.sort(values) if len(values) else np.zeros(1)
    knots = np.unique(np.quantile(ordered, _QUANTILES, method="nearest")).astype(float)
    below = np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")
    return Curve(knots, below / (2 * len(ordered)))


def _soft_threshold(scores: np.ndarray, error_rate: float) -> Curve:
    """Near 0 for as many of the lowest scores as there are mistakes, and near 1 for the others."""
    rank = _rank_curve(scores)
    return Curve(
        rank.knots,
        scipy.special.expit((rank.values - error_rate) / (_THRESHOLD_SOFTNESS * error_rate + 0.01)),
    )
