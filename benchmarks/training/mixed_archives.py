"""Archives of 12 or more domains that differ in worth. Each seed has another target."""

import random

import numpy as np
from msgspec.structs import replace

from adapters.demo.story import unlabelled
from adapters.jobs.train_model import train_model
from benchmarks.common import accuracy, shuffled
from benchmarks.training.baselines import pooled_regression
from benchmarks.training.tasks import LABELS, SEEDS, Task, row
from monitor.models.archive import Archive
from monitor.training.corpus import Corpus
from monitor.training.hyperparameters import TrainingSettings

SIZE, FEW, TEST = 600, 200, 1000  # documents of a source, of one from the target's own domain, and of a test
NOISE = (0.5, 1.0)  # in turn, the share of a noisy source's labels that is drawn again at random
AS_SENTIMENT = {"favor": "positive", "against": "negative", "none": "neutral"}
# The first three targets of each kind are reported. The method was chosen on the others.
PRODUCTS = ("electronics", "music", "toys_games", "dvd", "software", "health_personal_care")
TOPICS = ("hillary", "abortion", "atheism", "feminist", "climate")
LANGUAGES = ("hau", "ary", "kin", "ibo", "yor", "amh")
LAST_COMMITS = (36_000, 30_000, 24_000, 33_000, 27_000, 21_000)


def mixed_archives(bench):
    """The error is the standard one of the difference from the default, over the twelve archives."""
    for labels in (LABELS, 0):
        runs = [_scores(mixed_task(bench.data, kind, seed, labels), seed) for kind in KINDS for seed in SEEDS]
        for method in runs[0]:
            gaps = [own[method] - own["default"] for own in runs]
            error = {"error": float(np.std(gaps, ddof=1) / len(gaps) ** 0.5)}
            yield {"labels": labels, "method": method} | row([own[method] for own in runs], KINDS) | error


def _scores(task, seed):
    def trained(corpus, **settings):
        return train_model(corpus, TrainingSettings(seed=seed, **settings)).model

    screened, whole = task.corpus(), Corpus.of(Archive.of(task.sources, 0), task.target, task.validation)
    models = {"default": trained(screened)}
    for policy in ("softmax", "round_robin"):
        models[policy] = trained(screened, bandit=policy)
    same = list(whole.sources) == list(screened.sources)
    models["unscreened"] = models["default"] if same else trained(whole)
    models["unscreened round_robin"] = models["round_robin"] if same else trained(whole, bandit="round_robin")
    models["pooled regression"] = pooled_regression(task.sources)
    if task.validation:
        models["the same, trained on the labels too"] = pooled_regression(
            task.sources | {"": task.validation}
        )
    return {name: 100 * float(accuracy(model, task.test)) for name, model in models.items()}


def mixed_task(data, kind, number, labels):
    """A third of the sources are noisy, whichever they are. The labels come out of the target's text."""
    rng = random.Random(number)
    sources, own = KINDS[kind](data, number, rng)
    for place, name in enumerate(rng.sample(sorted(sources), len(sources) // 3)):
        sources[name + " noisy"] = _noisy(sources.pop(name), NOISE[place % len(NOISE)], rng)
    own = shuffled(own, number)
    test = own[LABELS:][:TEST]  # these are in the target too, with their labels hidden
    return Task(sources, list(map(unlabelled, own[labels:])), own[:labels], test)


def _reviews(data, number, rng):
    """Seven other products, one with swapped labels, beside Chinese reviews, African tweets and stances."""
    target = PRODUCTS[number]
    names = rng.sample([name for name in data.fdu_domains if name != target], 7)
    sources = {name: _renamed(data.fdu(name), {"0": "negative", "1": "positive"}) for name in names}
    sources[names[0] + " swapped"] = _renamed(
        sources.pop(names[0]), {"negative": "positive", "positive": "negative"}
    )
    for dataset in ("zh_reviews", "afrisenti", "tweet_stance"):
        sources |= {f"{dataset} {name}": own for name, own in _some(data, dataset, 2, rng).items()}
    two_classes = {name: [r for r in own if r.label != "neutral"] for name, own in sources.items()}
    return _cut(two_classes, number), _renamed(data.fdu(target), {"0": "negative", "1": "positive"})


def _stances(data, number, rng):
    """A few labels on the target's topic, four topics whose labels mean other things, and sentiment."""
    sources = _some(data, "tweet_stance", 5, rng) | _some(data, "afrisenti", 7, rng)
    return _with_few_of(TOPICS[number], sources, number)


def _languages(data, number, rng):
    """A few labels in the target's language, and 13 other languages."""
    return _with_few_of(LANGUAGES[number], data.domains("afrisenti"), number)


def _periods(data, number, rng):
    """The target is the latest stretch of commits, and the sources are twelve periods before it."""
    *past, latest = np.array_split(np.array(data.dataset("commits")[: LAST_COMMITS[number]], object), 13)
    return _cut({f"period {n}": list(own) for n, own in enumerate(past)}, number), list(latest)


KINDS = {"reviews": _reviews, "stances": _stances, "languages": _languages, "periods": _periods}


def _some(data, dataset, count, rng):
    domains = data.domains(dataset)
    return {name: _renamed(domains[name], AS_SENTIMENT) for name in rng.sample(sorted(domains), count)}


def _with_few_of(target, sources, seed):
    own = shuffled(sources[target], seed)
    return _cut(sources | {target: own[:FEW]}, seed), own[FEW:]


def _cut(sources, seed):
    return {name: shuffled(own, seed)[:SIZE] for name, own in sources.items()}


def _renamed(records, names):
    return [replace(record, label=names.get(record.label, record.label)) for record in records]


def _noisy(records, share, rng):
    classes = sorted({record.label for record in records})
    return [replace(own, label=rng.choice(classes)) if rng.random() < share else own for own in records]
