"""Each encoder through the real `train` and `predict`, and what each part of the method adds."""

import json
import tempfile
import time
from pathlib import Path
from typing import get_args

import numpy as np

from adapters.jobs.train_model import train_model
from benchmarks.common import accuracy, in_parallel
from benchmarks.training.baselines import pooled_regression
from benchmarks.training.tasks import LABELS, SEEDS, TARGETS, Task, row
from monitor.training.hyperparameters import Policy, TrainingSettings
from tests.workspace import Workspace

ABLATIONS = {
    "all": {},
    "no distance loss": {"beta": 0},
    "round robin": {"bandit": "round_robin"},
    "no self-training": {"self_training": False},
    "none of the three": {"beta": 0, "bandit": "round_robin", "self_training": False},
}


def fast(bench):
    tasks = (Task.of(bench.data, target, 0, 0) for target in TARGETS)
    yield {"baseline": "pooled logistic regression"} | row(
        [100 * accuracy(pooled_regression(task.sources), task.test) for task in tasks]
    )
    for labels in (LABELS, 0):
        yield from _by_command(bench.data, "fast", labels, SEEDS)


def bilstm(bench):
    yield from _by_command(bench.data, "bilstm", LABELS, [0])


def transformer(bench):
    yield from _by_command(bench.data, "transformer", LABELS, [0])


def ablation(bench):
    """The error is the standard one of the difference from `all`, over targets and seeds."""
    for labels in (LABELS, 0):
        cases, whole = [(target, seed) for target in TARGETS for seed in SEEDS], None
        for name, settings in ABLATIONS.items():
            scores = np.array(
                in_parallel(_ablated, [(bench.data, *case, labels, settings) for case in cases])
            )
            whole = scores if whole is None else whole
            error = np.std(scores - whole, ddof=1) / len(scores) ** 0.5
            yield {"labels": labels, "parts": name} | row(scores) | {"error": float(error)}


def sixteen_domains(bench):
    """Each FDU-MTL domain from the other 15, with no target labels and one seed."""
    domains, scores = bench.data.fdu_domains, []
    for target in domains:
        task = Task.of(bench.data, target, 0, 0, [name for name in domains if name != target])
        scores.append(float(task.score()))
        yield {"target": target, "accuracy": scores[-1], "mean so far": float(np.mean(scores))}


def bandits(bench):
    """Each policy with the fast encoder, on clean sources and one seed."""
    for policy in get_args(Policy):
        scores = in_parallel(
            _ablated, [(bench.data, target, 0, LABELS, {"bandit": policy}) for target in TARGETS]
        )
        yield {"bandit": policy} | row(scores)


def search(bench):
    """`--search 8` with target labels and one seed."""
    for target in TARGETS:
        task = Task.of(bench.data, target, LABELS, 0)
        trained = train_model(task.corpus(), TrainingSettings(search=8))
        result, score = trained.training_report.search_result, 100 * float(accuracy(trained.model, task.test))
        default = float(task.score()) if result.taken else score
        yield {"target": target, "taken": result.taken, "default": default, "searched": score}


def _ablated(data, target, seed, labels, settings):
    return Task.of(data, target, labels, seed).score(seed=seed, **settings)


def _by_command(data, encoder, labels, seeds):
    """One job at a time, on one thread, since they are timed."""
    scores, seconds = [], []
    for target in TARGETS:
        for seed in seeds:
            score, took = _job(Task.of(data, target, labels, seed), encoder, seed)
            scores, seconds = [*scores, score], [*seconds, took]
        if encoder != "fast":
            yield {"target": target, "accuracy": scores[-1], "seconds": seconds[-1]}
    yield {"encoder": encoder, "labels": labels} | row(scores) | {"longest job, seconds": max(seconds)}


def _job(task, encoder, seed):
    with tempfile.TemporaryDirectory() as folder, Workspace(Path(folder)) as workspace:
        files = [workspace.write(f"{name}.jsonl", own) for name, own in task.sources.items()]
        arguments = ["--source", *files, "--target", workspace.write("target.jsonl", task.target)]
        if task.validation:
            arguments += ["--validation", workspace.write("validation.jsonl", task.validation)]
        started = time.monotonic()
        workspace.run("train", *arguments, "--encoder", encoder, "--seed", seed, "--out", "model")
        seconds = time.monotonic() - started
        lines = workspace.run(
            "predict", "model", workspace.write("test.jsonl", task.test)
        ).stdout.splitlines()
    right = [json.loads(line)["prediction"] == own.label for line, own in zip(lines, task.test, strict=True)]
    return 100 * float(np.mean(right)), seconds
