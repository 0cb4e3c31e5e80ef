"""Finding source domains whose labels contradict the rest, such as a file with its classes swapped."""

import numpy as np

from monitor.archive import Archive
from monitor.training.linear import feature_space, fit_weights

# Well under chance. A domain that is merely unrelated scores about 0.5, and may suit later traffic.
CONTRADICTION_AUC = 0.42


def contradicting(archive: Archive, trusted: str | None) -> list[str]:
    """The domains whose own model ranks the trusted domain backwards, or else most of the others."""
    from sklearn.metrics import roc_auc_score

    suspects = [name for name in archive.names if name != trusted]
    if len(archive.names) < (2 if trusted else 3):
        return []
    training = ~archive.held_out
    vectors = feature_space(archive, training).vectors(archive.terms)

    def disagrees(scores: np.ndarray, own: np.ndarray, witness: str) -> bool:
        rows = archive.rows_of(witness) & training
        labels = archive.label[rows]
        shared = np.intersect1d(labels, archive.label[own])
        if len(shared) < 2:
            return False
        ranks = [roc_auc_score(labels == label, scores[rows, label]) for label in shared]
        return bool(np.mean(ranks) < min(CONTRADICTION_AUC, 0.5 - 2 / np.sqrt(len(labels))))

    found = []
    for name in suspects:
        own = archive.rows_of(name) & training
        weights, _ = fit_weights(vectors, archive.label, len(archive.classes), own, own & archive.held_out)
        witnesses = [trusted] if trusted else [other for other in suspects if other != name][:5]
        scores = vectors @ weights
        if np.mean([disagrees(scores, own, witness) for witness in witnesses]) > 0.5:
            found.append(name)
    return found if trusted or len(found) < len(suspects) / 2 else []
