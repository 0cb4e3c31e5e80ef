"""Archives as they really are: with bad labels, and with many uneven domains."""

import random
import time
from itertools import combinations

import numpy as np
from msgspec.structs import replace

from adapters.jobs.train_model import train_model
from benchmarks.common import accuracy, in_parallel, shuffled
from benchmarks.training.baselines import pooled_regression
from benchmarks.training.tasks import LABELS, TARGETS, Task
from monitor.errors import InputError
from monitor.models.archive import Archive
from monitor.training.corpus import Corpus
from monitor.training.hyperparameters import TrainingSettings
from monitor.training.pipelines import corpus_of

FAULTS = {"flipped": (1, 1.0), "30% flipped": (1, 0.3), "two flipped": (2, 1.0)}


def bad_sources(bench):
    """Each source, or pair of them, is the bad one in turn. `unscreened` leaves it to the bandit alone."""
    for labels in (LABELS, 0):
        without = {}
        for fault, (count, share) in FAULTS.items():
            others = {target: [name for name in TARGETS if name != target] for target in TARGETS}
            cases = [(target, bad) for target in TARGETS for bad in combinations(others[target], count)]
            if count not in without:
                without[count] = np.array(
                    in_parallel(_without, [(bench.data, labels, *case) for case in cases])
                )
            for screened in (True, False) if fault == "flipped" else (True,):
                runs = in_parallel(_spoiled, [(bench.data, labels, *case, share, screened) for case in cases])
                scores, pulls = np.array(runs).T
                yield {
                    "labels": labels,
                    "fault": fault + ", unscreened" * (not screened),
                    "cases": len(cases),
                    "refused": int(np.isnan(scores).sum()),
                    "pulls, %": np.nanmean(pulls),
                    "most pulls, %": np.nanmax(pulls),
                    "accuracy": np.nanmean(scores),
                    "leaving it out": without[count].mean(),
                    "worst gap": np.nanmin(scores - without[count]),
                }


def large_archive(bench):
    """banking77 in 60 domains of 20 to 2,000 documents, each of which lacks half of the 77 classes."""
    records, rng = shuffled(bench.data.dataset("banking77"), 0), random.Random(0)
    test, target, rest = records[:2000], records[2000:4000], records[4000:]
    classes, sources = sorted({record.label for record in records}), {}
    for number in range(1, 61):
        own = set(rng.sample(classes, len(classes) // 2))
        sources[f"d{number}"] = [record for record in rest if record.label in own][: int(2000 / number**1.1)]
        taken = set(map(id, sources[f"d{number}"]))
        rest = [record for record in rest if id(record) not in taken]
    started = time.process_time()
    trained = train_model(corpus_of(sources, target, [])[0], TrainingSettings())
    yield {
        "documents": sum(map(len, sources.values())),
        "CPU seconds": time.process_time() - started,
        "accuracy": 100 * accuracy(trained.model, test),
        "pooled logistic regression": 100 * accuracy(pooled_regression(sources), test),
    }


def _without(data, labels, target, bad):
    return Task.of(data, target, labels, 0, [name for name in TARGETS if name not in (target, *bad)]).score()


def _spoiled(data, labels, target, bad, share, screened):
    task, rng = Task.of(data, target, labels, 0), random.Random(0)
    first, second = sorted({record.label for record in task.test})
    other = {first: second, second: first}
    for name in bad:
        task.sources[name] = [
            replace(own, label=other[own.label]) if rng.random() < share else own
            for own in task.sources[name]
        ]
    try:
        corpus = (
            task.corpus()
            if screened
            else Corpus.of(Archive.of(task.sources, 0), task.target, task.validation)
        )
    except InputError:  # two sides of equal size, and no labels to choose between them
        return np.nan, np.nan
    trained = train_model(corpus, TrainingSettings())
    pulls = trained.training_report.pulls
    return 100 * accuracy(trained.model, task.test), 100 * sum(pulls.get(name, 0) for name in bad) / sum(
        pulls.values()
    )
