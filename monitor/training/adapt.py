"""DistanceNet-Bandit: train on labelled sources for the sake of an unlabelled target."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse, special

from monitor.archive import Archive
from monitor.classifier import Classifier, softmax
from monitor.records import Record
from monitor.text.features import FeatureSpace, Terms
from monitor.training.bandit import SourceBandit
from monitor.training.linear import feature_space, fit_weights
from monitor.training.network import DistanceNet
from monitor.training.settings import TrainingSettings

BATCH = 32
STEPS_PER_PULL = 4
EPOCHS = 6
MIN_PULLS, MAX_PULLS = 100, 1500
VALIDATION_SHARE = 0.08
MAX_VALIDATION_DOCUMENTS = 1000
# The factors on the network's and the pooled SVM's logits, before validation has its say.
USUAL_BLEND, BLEND_SPREAD = np.array([0.4, 1.5]), np.array([0.25, 0.8])


@dataclass(frozen=True, eq=False)
class Adapted:
    classifier: Classifier
    pulls: dict[str, int]
    validation_accuracy: float


@dataclass(frozen=True, eq=False)
class _Validation:
    vectors: sparse.csr_array
    labels: np.ndarray
    weights: np.ndarray

    def loss(self, weights: np.ndarray, bias: np.ndarray) -> float:
        return self._loss(self.vectors @ weights + bias)

    def blend(self, models: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, float]:
        """The factors under which the models' sum gives the most honest probabilities, and its accuracy."""
        logits = np.stack([self.vectors @ weights + bias for weights, bias in models], axis=-1)

        def loss(shares: np.ndarray) -> float:
            doubt = np.square((shares - USUAL_BLEND) / BLEND_SPREAD).sum() / 2
            return self._loss(logits @ shares) + float(doubt * np.square(self.weights).sum())

        shares = optimize.minimize(loss, USUAL_BLEND, bounds=[(0, None)] * len(models)).x
        return shares.astype(np.float32), float(
            self.weights @ ((logits @ shares).argmax(axis=1) == self.labels)
        )

    def _loss(self, logits: np.ndarray) -> float:
        chances = special.log_softmax(logits, axis=1)
        return -float(self.weights @ chances[np.arange(len(self.labels)), self.labels])


def adapt(
    archive: Archive,
    target: Terms,
    settings: TrainingSettings,
    labelled_target: Sequence[Record] = (),
    track: Callable[[range], Iterable[int]] = iter,
) -> Adapted:
    """Each pull trains on one source for a few steps, and is rewarded by what that did for the target.

    `labelled_target` measures that. Without it, the sources' own validation documents do, weighted
    by how much the target resembles each source. The archive's held-out split is never touched.
    The result is blended with a pooled SVM, so that it is never much worse than one.
    """
    rng = np.random.default_rng(settings.seed)
    set_aside = np.zeros_like(archive.held_out)
    if not labelled_target:
        # The lots just past the held-out split, so that copies of a text stay together.
        lots = np.sort(archive.lots[~archive.held_out])
        count = np.clip(
            round(VALIDATION_SHARE * len(lots)), min(50, len(lots) // 5), MAX_VALIDATION_DOCUMENTS
        )
        set_aside = ~archive.held_out & (archive.lots <= lots[count])
    training = ~archive.held_out & ~set_aside
    features = feature_space(archive, training)
    vectors, target_vectors = features.vectors(archive.terms), features.vectors(target)
    if labelled_target:
        validation = _target_validation(labelled_target, features, archive.classes)
    else:
        router_weights, router_bias = fit_weights(
            vectors, archive.domain, len(archive.names), training, set_aside
        )
        resemblance = softmax(target_vectors @ router_weights + router_bias).mean(axis=0)
        # The even share keeps the model good at domains that the traffic may return to.
        weights = archive.weights(set_aside, resemblance + 1 / len(resemblance))
        validation = _Validation(vectors[set_aside], archive.label[set_aside], weights)

    sources = {
        name: _batches(rows, rng)
        for name in archive.names
        if len(rows := np.flatnonzero(archive.rows_of(name) & training))
    }
    targets = _batches(np.arange(target_vectors.shape[0]), rng)
    network = DistanceNet(len(features.hashes), len(archive.classes), settings)
    bandit = SourceBandit(list(sources), settings.seed)
    pulls = int(np.clip(EPOCHS * training.sum() / (BATCH * STEPS_PER_PULL), MIN_PULLS, MAX_PULLS))
    weights, bias = network.linear()
    loss = validation.loss(weights, bias)
    for pull in track(range(pulls)):
        source = bandit.pull()
        for _ in range(STEPS_PER_PULL):
            rows = next(sources[source])
            network.step(vectors[rows], archive.label[rows], target_vectors[next(targets)])
        latest = network.linear()
        previous_loss, loss = loss, validation.loss(*latest)
        bandit.reward(source, previous_loss - loss)
        # Serve an average of recent weights, which does not lean towards the last source pulled.
        newest_share = min(1.0, 8 / (pull + 1))
        weights += newest_share * (latest[0] - weights)
        bias += newest_share * (latest[1] - bias)

    def pooled(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return fit_weights(vectors, archive.label, len(archive.classes), rows, np.zeros_like(rows))

    plain = pooled(training)
    shares, accuracy = validation.blend([(weights, bias), plain])
    if set_aside.any():
        plain = pooled(~archive.held_out)  # the validation documents have done their work
    weights, bias = (
        shares[0] * own + shares[1] * other for own, other in zip((weights, bias), plain, strict=True)
    )
    classifier = Classifier(archive.classes, features, weights, bias)
    return Adapted(classifier, dict.fromkeys(archive.names, 0) | bandit.pulls, accuracy)


def _target_validation(records: Sequence[Record], features: FeatureSpace, classes: list[str]) -> _Validation:
    usable = [record for record in records if record.label in classes]
    labels = np.array([classes.index(record.label or "") for record in usable])
    vectors = features.vectors(Terms.of_records(usable))
    return _Validation(vectors, labels, np.full(len(usable), 1 / len(usable)))


def _batches(rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Full batches without end, reshuffled at each pass."""
    waiting = rows[:0]
    while True:
        while len(waiting) < BATCH:
            waiting = np.concatenate([waiting, rng.permutation(rows)])
        yield waiting[:BATCH]
        waiting = waiting[BATCH:]
