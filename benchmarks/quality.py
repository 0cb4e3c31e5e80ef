"""How good retraining is on real data."""

import numpy as np

from benchmarks.common import Bench
from monitor.archive import Archive
from monitor.text.features import Terms
from monitor.training.linear import fit_classifier
from monitor.training.pipelines import train_on_sources
from monitor.training.settings import TrainingSettings

PAPER_TARGETS = ("MR", "apparel", "baby", "books", "camera_photo")


def accuracy(classifier, records):
    labels = classifier.predict(Terms.of_records(records)).labels
    return np.mean([label == record.label for label, record in zip(labels, records, strict=True)])


def retraining(bench):
    """The DistanceNet paper's five targets, each from the other four, with no target labels."""
    for target in PAPER_TARGETS:
        sources = {name: bench.data.fdu(name) for name in PAPER_TARGETS if name != target}
        archive, test = Archive.of(sources, held_out_share=0), bench.data.fdu(target, "test")
        result = {
            "target": target,
            "pooled_svm": accuracy(fit_classifier(archive, archive.rows_of(*sources)), test),
        }
        for name, beta in (("bandit_alone", 0.0), ("distancenet_bandit", TrainingSettings.beta)):
            settings = (TrainingSettings(beta=beta, seed=seed) for seed in range(3))
            runs = [train_on_sources(sources, bench.data.fdu(target), [], each, iter)[0] for each in settings]
            result[name] = np.mean([accuracy(run.classifier, test) for run in runs])
        yield result


if __name__ == "__main__":
    Bench(__doc__, [retraining]).run()
