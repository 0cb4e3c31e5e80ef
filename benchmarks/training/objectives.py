"""Training for an objective where 5% of the documents are positive, beside the model that ignores it."""

import numpy as np

from adapters.demo.story import unlabelled
from adapters.jobs.train_model import train_model
from benchmarks.common import shuffled
from benchmarks.training.tasks import SEEDS, Task
from monitor.performance.objective import Objective, score
from monitor.training.hyperparameters import TrainingSettings

SHARE, FLOOR, MISSED_COST, LABELS, MOST = 0.05, 0.8, 20, 400, 6000
# A data set, its positive class, and the domain that is the target if that is not the sources' own.
CASES = {
    "spam": ("spam", "spam", None),
    "drug_screening": ("drug_screening", "include", None),
    "crisis6": ("crisis6", "on_topic", None),
    "a new disaster": ("crisis6", "on_topic", "2013_boston_bombings"),
}


def objectives(bench):
    for name, case in CASES.items():
        for labels in (0, LABELS) if case[2] else (0,):
            runs = [_run(rare_task(bench.data, *case, labels, seed), case[1], seed) for seed in SEEDS]
            means = {key: float(np.mean([own[key] for own in runs])) for key in runs[0]}
            met = sum(own["recall"] >= 100 * FLOOR for own in runs)
            yield {"case": name, "target labels": labels} | means | {"seeds that meet the floor": met}


def objectives_bilstm(bench):
    for seed in SEEDS:
        task = rare_task(bench.data, *CASES["crisis6"], 0, seed)
        yield {"seed": seed} | _run(task, "on_topic", seed, "bilstm")


def rare_task(data, name, positive, new_domain, labels, seed):
    """The test set keeps all its positives, which are weighted down to 5%."""
    domains = data.domains(name)
    own = shuffled(domains.pop(new_domain), seed) if new_domain else None
    records = shuffled([record for each in domains.values() for record in each], seed)
    source, own = (
        (records, own) if own else (records[: len(records) * 3 // 5], records[len(records) * 3 // 5 :])
    )
    traffic = _thinned(own[: len(own) // 2], positive, seed)
    sources = {name: _thinned(source, positive, seed)[:MOST]}
    return Task(sources, list(map(unlabelled, traffic[labels:])), traffic[:labels], own[len(own) // 2 :])


def _thinned(records, positive, seed):
    others = [record for record in records if record.label != positive]
    kept = [record for record in records if record.label == positive][
        : round(len(others) * SHARE / (1 - SHARE))
    ]
    return shuffled(others + kept, seed)


def _run(task, positive, seed, encoder="fast"):
    corpus, truth = task.corpus(), [record.label for record in task.test]
    rare = np.array(truth) == positive
    weights = np.where(rare, SHARE / rare.sum(), (1 - SHARE) / (~rare).sum())

    def answers(objective):
        settings = TrainingSettings(encoder, beta=0, seed=seed, objective=objective)
        return train_model(corpus, settings).model.predict(task.test).labels

    result, blind = {}, answers(Objective())
    for prefix, own in (("blind ", blind), ("", answers(Objective(floors={positive: {"recall": FLOOR}})))):
        called = np.array(own) == positive
        result[prefix + "recall"] = 100 * float(called[rare].mean())
        result[prefix + "precision"] = 100 * float(weights @ (called & rare) / max(weights @ called, 1e-9))
    costs = {positive: dict.fromkeys(set(truth) - {positive}, MISSED_COST)}
    for objective in (Objective("macro_f1"), Objective("cost", costs)) if encoder == "fast" else ():
        for prefix, own in (("blind ", blind), ("", answers(objective))):
            result[prefix + objective.metric] = 100 * score(objective, truth, own, weights).value
    return result
