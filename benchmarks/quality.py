"""How right the accuracy estimate and retraining are on real data."""

import numpy as np

from benchmarks.common import Bench, shuffled
from monitor.archive import Archive
from monitor.text.features import Terms
from monitor.training.linear import fit_classifier
from monitor.training.pipelines import train_on_sources, watch
from monitor.training.settings import TrainingSettings
from tests.methods.summaries import harm_of

PAPER_TARGETS = ("MR", "apparel", "baby", "books", "camera_photo")


def accuracy(classifier, records):
    labels = classifier.predict(Terms.of_records(records)).labels
    return np.mean([label == record.label for label, record in zip(labels, records, strict=True)])


def estimates(bench):
    """Each domain in turn is the reference. The targets are the test files of the domains not archived."""
    domains = {name: bench.data.fdu(name) for name in bench.data.fdu_domains}
    tests = {name: bench.data.fdu(name, "test") for name in domains}
    for archived in (0, 4):
        rows = []
        for seed, home in enumerate(domains):
            others = shuffled([name for name in domains if name != home], seed)
            watched = watch(
                {"reference": domains[home], **{name: domains[name] for name in others[:archived]}}
            )
            model, calibration = watched.model.classifier, watched.calibration
            for target in others[archived:]:
                terms, truth = Terms.of_records(tests[target]), accuracy(model, tests[target])
                harm = harm_of(calibration, terms, model.predict(terms))
                covered = harm.accuracy.low <= truth <= harm.accuracy.high
                rows.append((abs(harm.accuracy.estimate - truth), abs(harm.baseline - truth), covered))
        error, unchanged, coverage = np.mean(rows, axis=0)
        yield {
            "archived": archived,
            "pairs": len(rows),
            "error": error,
            "error_assuming_no_change": unchanged,
            "coverage": coverage,
        }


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
    Bench(__doc__, [estimates, retraining]).run()
