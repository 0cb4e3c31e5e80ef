"""How right the methods are on real data: verdicts, the accuracy estimate and retraining."""

import random
from itertools import islice

import numpy as np

from adapters.config.schema import DEFAULT_EMBEDDING
from adapters.embedding import load_table
from benchmarks.common import Bench, shuffled
from monitor.archive import Archive
from monitor.drift.reference import Reference
from monitor.drift.verdict import Detector
from monitor.text.features import Terms
from monitor.training.linear import fit_classifier
from monitor.training.pipelines import train_on_sources, watch
from monitor.training.settings import TrainingSettings
from tests.methods.summaries import harm_of, summary_of

REFERENCE_DOCUMENTS = 1250
PAPER_TARGETS = ("MR", "apparel", "baby", "books", "camera_photo")


def distinct_texts(records):
    return list(dict.fromkeys(record.text for record in records))


def flags(reference, detector, windows):
    return [detector.judge(summary_of(reference, texts)).drift for texts in windows]


def false_alarms(bench):
    """No document is in both the reference and a window, or in two windows of one reference and size."""
    table = load_table(DEFAULT_EMBEDDING)
    pools = {name: bench.dataset(name) for name in ("commits", "banking77", "zh_reviews")}
    pools["fdu-mtl"] = [record for name in bench.fdu_domains for record in bench.fdu(name)]
    for name, records in pools.items():
        flagged = {50: [], 250: [], 2000: []}
        for seed in range(100, 120):
            texts = shuffled(distinct_texts(records), seed)
            reference, rest = Reference.fit(texts[:REFERENCE_DOCUMENTS], table), texts[REFERENCE_DOCUMENTS:]
            detector = Detector(reference, 0.01)
            for size, results in flagged.items():
                windows = (rest[start : start + size] for start in range(0, len(rest) - size + 1, size))
                results += flags(reference, detector, islice(windows, 200))
        for size, results in flagged.items():
            yield {"data": name, "window": size, "windows": len(results), "flagged": np.mean(results)}


def detection(bench):
    """Windows of 250, drawn from the 750 or so documents that the reference leaves."""
    table, rng = load_table(DEFAULT_EMBEDDING), random.Random(0)
    for home, others in (("apparel", ("sports_outdoors", "music")), ("dvd", ("books", "software"))):
        texts = shuffled(distinct_texts(bench.fdu(home) + bench.fdu(home, "test")), seed=0)
        reference, rest = Reference.fit(texts[:REFERENCE_DOCUMENTS], table), texts[REFERENCE_DOCUMENTS:]
        detector = Detector(reference, 0.01)
        for other in others:
            intruders, result = distinct_texts(bench.fdu(other)), {"reference": home, "intruders": other}
            for share in (0, 0.1, 0.2):
                count = round(250 * share)
                windows = (rng.sample(rest, 250 - count) + rng.sample(intruders, count) for _ in range(100))
                result[f"{share:.0%}"] = np.mean(flags(reference, detector, windows))
            yield result


def accuracy(classifier, records):
    labels = classifier.predict(Terms.of_records(records)).labels
    return np.mean([label == record.label for label, record in zip(labels, records, strict=True)])


def estimates(bench):
    """Each domain in turn is the reference. The targets are the test files of the domains not archived."""
    domains = {name: bench.fdu(name) for name in bench.fdu_domains}
    tests = {name: bench.fdu(name, "test") for name in domains}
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
        sources = {name: bench.fdu(name) for name in PAPER_TARGETS if name != target}
        archive, test = Archive.of(sources, held_out_share=0), bench.fdu(target, "test")
        result = {
            "target": target,
            "pooled_svm": accuracy(fit_classifier(archive, archive.rows_of(*sources)), test),
        }
        for name, beta in (("bandit_alone", 0.0), ("distancenet_bandit", TrainingSettings.beta)):
            settings = (TrainingSettings(beta=beta, seed=seed) for seed in range(3))
            runs = [train_on_sources(sources, bench.fdu(target), [], each, iter)[0] for each in settings]
            result[name] = np.mean([accuracy(run.classifier, test) for run in runs])
        yield result


if __name__ == "__main__":
    Bench(__doc__, [false_alarms, detection, estimates, retraining]).run()
