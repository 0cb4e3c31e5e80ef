"""What `train` makes of its sources without target labels, when none, one or two of them are flipped."""

import random
from collections import Counter

from msgspec.structs import replace

from benchmarks.common import Bench, shuffled
from monitor.errors import InputError
from monitor.training.pipelines import corpus_of

DRAWS, SIZES = 30, (300, 1000)
TWO_CLASSES = ("zh_reviews", "crisis6")
UNRELATED = ("afrisenti", "tweet_stance", "drug_screening", "spam")  # other languages, or other meanings
PAIR_DRAWS, PAIR_SIZE = 6, 2000
SEVERAL_CLASSES = ("tweet_stance", "afrisenti", "commits")
INTENTS = ("hint3_curekart", "banking77", "clinc150")  # each is dealt into four sources


def screening(bench):
    sets = {"fdu-mtl": {name: bench.data.fdu(name) for name in bench.data.fdu_domains}}
    sets |= {name: bench.data.domains(name) for name in (*TWO_CLASSES, *UNRELATED)}
    for name, domains in sets.items():
        for count, flipped in ((2, 0), (4, 0), (4, 1), (4, 2))[: 2 if name in UNRELATED else 4]:
            if len(domains) >= count:
                found = Counter(_outcome(domains, count, flipped, seed) for seed in range(DRAWS))
                outcomes = {key: found[key] for key in ("refused", "kept just the clean", "wrong")}
                yield {"set": name, "sources": count, "flipped": flipped} | outcomes


def swapped_pair(bench):
    """Of four sources, none, one or two have a pair of classes swapped. The pair is drawn at random."""
    sets = {name: bench.data.domains(name) for name in SEVERAL_CLASSES}
    for name in INTENTS:
        records = shuffled(bench.data.dataset(name), 0)
        sets[name] = {str(part): records[part::4] for part in range(4)}
    for name, domains in sets.items():
        for swapped in (0, 1, 2):
            found = Counter(_pair_outcome(domains, swapped, seed) for seed in range(PAIR_DRAWS))
            outcomes = {key: found[key] for key in ("refused", "kept just the clean", "missed", "wrong")}
            yield {"set": name, "swapped": swapped} | outcomes


def _outcome(domains, count, flipped, seed):
    rng = random.Random(seed)
    sources = _drawn(domains, count, SIZES[seed % len(SIZES)], rng)
    for name in (bad := rng.sample(list(sources), flipped)):
        sources[name] = _swapped(sources[name], *sorted({record.label for record in sources[name]}))
    if (excluded := _excluded(sources)) is None:
        return "refused"
    return "kept just the clean" if excluded == set(bad) else "wrong"


def _pair_outcome(domains, swapped, seed):
    rng = random.Random(seed)
    sources = _drawn(domains, 4, PAIR_SIZE, rng)
    pair = rng.sample(sorted({record.label for own in sources.values() for record in own}), 2)
    for name in (bad := rng.sample(list(sources), swapped)):
        sources[name] = _swapped(sources[name], *pair)
    if (excluded := _excluded(sources)) is None:
        return "refused"
    return "kept just the clean" if excluded == set(bad) else "wrong" if excluded - set(bad) else "missed"


def _drawn(domains, count, size, rng):
    names = rng.sample(sorted(domains), count)
    return {name: rng.sample(domains[name], min(size, len(domains[name]))) for name in names}


def _swapped(records, first, second):
    other = {first: second, second: first}
    return [replace(each, label=other.get(each.label, each.label)) for each in records]


def _excluded(sources):
    """None if `train` refuses."""
    try:
        return set(corpus_of(sources, next(iter(sources.values()))[:10], [])[1])
    except InputError:
        return None


if __name__ == "__main__":
    Bench(__doc__, [screening, swapped_pair]).run()
