"""Calibrating a model's accuracy estimate by trying it on the archive, where the truth is known."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from monitor.archive import REFERENCE, Archive
from monitor.classifier import Classifier, Predictions
from monitor.harm.calibration import Calibration, ConfidenceMap
from monitor.harm.judge import Judge
from monitor.harm.signals import Signals, class_indices, dissent
from monitor.training.linear import fit_classifier, fit_weights

FOLDS = 4
MIN_BACKTEST_DOCUMENTS = 20

# Accuracy per unit of each of Signals.means(), before a user's own backtests adjust it. Fitted on the
# training files of FDU-MTL (without camera_photo), commit subjects and Chinese reviews.
_OWN_MODEL_WEIGHTS = np.array([0.55, 0.85, 0.75, 0.3])
# An outside model may be far better than the judge, so its own confidence counts for more.
_RECORDED_WEIGHTS = np.array([1.3, 0.0, 0.0, 0.5])
_NO_CONFIDENCE_WEIGHTS = np.array([0.0, 1.4, 1.3, 0.0])
_WEIGHT_UNCERTAINTY = 0.1
_ERROR_FLOOR = 0.02
_ERROR_SLOPE = 0.25
_UNTESTED_ERROR_SLOPE = 0.45


@dataclass(frozen=True, eq=False)
class Trial:
    """The watched model's answer for every row of the archive."""

    predictions: Predictions
    fair: np.ndarray  # the rows whose answer was given without having learned from them
    studied: np.ndarray  # the rows of the domains that the model was trained on
    recorded: bool = False

    @classmethod
    def of(cls, model: Classifier, archive: Archive, trained_on: list[str]) -> "Trial":
        """Only the held-out split is surely fair: rows that it learned from may since have changed domain."""
        return cls(model.predict(archive.terms), archive.held_out, archive.rows_of(*trained_on))

    @classmethod
    def cross_validated(cls, first: Classifier, archive: Archive) -> "Trial":
        """For the first model, whose twins are cheap: every reference document then counts."""
        reference = archive.rows_of(REFERENCE)
        probabilities = _out_of_fold(first, archive, reference)
        labels: list[str | None] = [archive.classes[index] for index in probabilities.argmax(axis=1)]
        return cls(Predictions(labels, probabilities.max(axis=1)), np.ones_like(reference), reference)

    @classmethod
    def from_records(cls, archive: Archive) -> "Trial":
        fair = np.array([record.prediction is not None for record in archive.records])
        return cls(Predictions.recorded(archive.records), fair, archive.rows_of(REFERENCE), recorded=True)


def fit_judge(archive: Archive) -> Judge:
    classifier = fit_classifier(archive, archive.rows_of(*archive.names))
    vectors = classifier.features.vectors(archive.terms)
    router = fit_weights(vectors, archive.domain, len(archive.names), ~archive.held_out, archive.held_out)
    return Judge(classifier, archive.names, *router)


def calibrate(archive: Archive, judge: Judge, trial: Trial) -> Calibration:
    right = archive.is_right(trial.predictions.labels)
    predicted = class_indices(trial.predictions, archive.classes)
    judged = _out_of_fold(judge.classifier, archive, archive.rows_of(*archive.names))
    anchor = trial.fair & archive.rows_of(REFERENCE)
    baseline = float(right[anchor].mean())

    has_confidence = bool(np.isfinite(trial.predictions.confidence[anchor]).any())
    confidence_map = ConfidenceMap(np.array([0.0, 1.0]), np.array([0.0, 1.0]))
    prior = _OWN_MODEL_WEIGHTS
    if trial.recorded and has_confidence:
        confidence_map = _fit_confidence_map(trial.predictions.confidence[anchor], right[anchor])
        prior = _RECORDED_WEIGHTS
    elif trial.recorded:
        prior = _NO_CONFIDENCE_WEIGHTS
    confidence = confidence_map(trial.predictions.confidence)
    if not has_confidence:
        confidence[:] = np.nan  # with no baseline, any in the archive says nothing

    def signals(rows: np.ndarray, opinion: np.ndarray) -> np.ndarray:
        return Signals.of(predicted[rows], confidence[rows], opinion[rows]).means()

    baseline_signals = signals(anchor, judged)
    backtests = [
        (signals(rows, opinion) - baseline_signals, right[rows].mean() - baseline, rows.sum())
        for rows, opinion in _backtest_domains(archive, trial, judged)
        if np.isfinite(confidence[rows]).any() == has_confidence
    ]
    weights, error_floor = _adjust_weights(prior, backtests)
    gain_slope, gain_offset = _fit_gain(archive, trial.fair, right, judged, dissent(predicted, judged))
    return Calibration(
        judge=judge,
        confidence=confidence_map,
        baseline=baseline,
        baseline_documents=len(np.unique(archive.lots[anchor])),
        baseline_signals=baseline_signals,
        signal_weights=weights,
        weights_without_confidence=_NO_CONFIDENCE_WEIGHTS if has_confidence else weights,
        error_floor=error_floor,
        error_slope=_ERROR_SLOPE if backtests else _UNTESTED_ERROR_SLOPE,
        gain_slope=gain_slope,
        gain_offset=gain_offset,
        basis=_basis(trial.recorded, has_confidence, len(backtests)),
    )


def _out_of_fold(model: Classifier, archive: Archive, rows: np.ndarray) -> np.ndarray:
    """The model's probabilities, with those of its training rows replaced by a twin's that skipped them."""
    probabilities = model.probabilities(archive.terms)
    for fold in range(FOLDS):
        skipped = rows & ~archive.held_out & (archive.folds(FOLDS) == fold)
        twin = fit_classifier(archive, rows & ~skipped)
        probabilities[skipped] = twin.probabilities(archive.terms)[skipped]
    return probabilities


def _backtest_domains(
    archive: Archive, trial: Trial, judged: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each other domain's fair rows, as seen by a judge that knows no more of it than the model."""
    others = [name for name in archive.names if name != REFERENCE]
    for group in range(FOLDS):
        names = [
            name
            for name in others[group::FOLDS]
            if (archive.rows_of(name) & trial.fair).sum() >= MIN_BACKTEST_DOCUMENTS
        ]
        opinion = judged.copy()
        if (unknown := archive.rows_of(*names) & ~trial.studied).any():
            opinion[unknown] = fit_classifier(archive, ~unknown).probabilities(archive.terms)[unknown]
        yield from ((archive.rows_of(name) & trial.fair, opinion) for name in names)


def _adjust_weights(
    prior: np.ndarray, backtests: list[tuple[np.ndarray, float, int]]
) -> tuple[np.ndarray, float]:
    """Non-negative ridge regression towards the prior, and the error that it leaves unexplained."""
    if not backtests:
        return prior, _ERROR_FLOOR
    changes, truth, sizes = (np.array(column) for column in zip(*backtests, strict=True))
    explained = 0.2 / sizes + (_ERROR_SLOPE * truth) ** 2
    noise = np.sqrt(explained + _ERROR_FLOOR**2)
    weights, _ = optimize.nnls(
        np.vstack([changes / noise[:, None], np.eye(len(prior)) / _WEIGHT_UNCERTAINTY]),
        np.concatenate([truth / noise, prior / _WEIGHT_UNCERTAINTY]),
    )
    unexplained = np.mean((changes @ weights - truth) ** 2 - explained)
    return weights, float(np.sqrt(max(unexplained, _ERROR_FLOOR**2)))


def _fit_gain(
    archive: Archive, fair: np.ndarray, right: np.ndarray, judged: np.ndarray, dissents: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each domain, how much of the judge's dissent turned out to be real gain."""
    gains = (judged.argmax(axis=1) == archive.label).astype(float) - right
    anchor = fair & archive.rows_of(REFERENCE)
    slope, offset = np.zeros((2, len(archive.names)))
    for index, name in enumerate(archive.names):
        rows = archive.rows_of(name)
        if not (rows & fair).any():
            # An outside model with no predictions here: believe only the dissent beyond the reference's.
            slope[index], offset[index] = 1, gains[anchor].mean() - dissents[anchor].mean()
            continue
        rows &= fair
        gain, error = gains[rows].mean(), gains[rows].std() / np.sqrt(rows.sum())
        # Shrink by one standard error, or noise times a long horizon would pay for a retrain.
        credible = np.sign(gain) * max(abs(gain) - error, 0)
        slope[index] = np.clip(credible / max(dissents[rows].mean(), 1e-3), -1, 1.2)
    return slope, offset


def _fit_confidence_map(stated: np.ndarray, right: np.ndarray) -> ConfidenceMap:
    """Accuracy in each of a few bands of confidence, made to rise."""
    known = np.isfinite(stated)
    edges = np.quantile(stated[known], np.linspace(0, 1, min(2 + known.sum() // 100, 11))[1:-1])
    _, band, sizes = np.unique(np.searchsorted(edges, stated[known]), return_inverse=True, return_counts=True)
    rising = optimize.isotonic_regression(np.bincount(band, right[known]) / sizes, weights=sizes).x
    return ConfidenceMap(np.bincount(band, stated[known]) / sizes, rising)


def _basis(recorded: bool, has_confidence: bool, backtests: int) -> str:
    whose = "recorded predictions" if recorded else "the built-in model's predictions"
    evidence = "confidence and a judge" if has_confidence else "a judge"
    tested = (
        f"backtested on {backtests} archived domain{'s' * (backtests > 1)}" if backtests else "no backtest"
    )
    return f"{whose}, by {evidence}; {tested}"
