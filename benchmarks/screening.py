"""What `train` makes of its sources without target labels, when none, one or two of them are flipped."""

import random
from collections import Counter

from msgspec.structs import replace

from benchmarks.common import Bench
from monitor.errors import InputError
from monitor.training.pipelines import corpus_of

DRAWS, SIZES = 30, (300, 1000)
TWO_CLASSES = ("zh_reviews", "crisis6")
UNRELATED = ("afrisenti", "tweet_stance", "drug_screening", "spam")  # other languages, or other meanings


def screening(bench):
    sets = {"fdu-mtl": {name: bench.data.fdu(name) for name in bench.data.fdu_domains}}
    sets |= {name: bench.data.domains(name) for name in (*TWO_CLASSES, *UNRELATED)}
    for name, domains in sets.items():
        for count, flipped in ((2, 0), (4, 0), (4, 1), (4, 2))[: 2 if name in UNRELATED else 4]:
            if len(domains) >= count:
                found = Counter(_outcome(domains, count, flipped, seed) for seed in range(DRAWS))
                outcomes = {key: found[key] for key in ("refused", "kept just the clean", "wrong")}
                yield {"set": name, "sources": count, "flipped": flipped} | outcomes


def _outcome(domains, count, flipped, seed):
    rng, size = random.Random(seed), SIZES[seed % len(SIZES)]
    names = rng.sample(sorted(domains), count)
    sources = {name: rng.sample(domains[name], min(size, len(domains[name]))) for name in names}
    for name in (bad := rng.sample(names, flipped)):
        first, second = sorted({record.label for record in sources[name]})
        sources[name] = [
            replace(each, label=first if each.label == second else second) for each in sources[name]
        ]
    try:
        excluded = corpus_of(sources, sources[names[0]][:10], [])[1]
    except InputError:
        return "refused"
    return "kept just the clean" if set(excluded) == set(bad) else "wrong"


if __name__ == "__main__":
    Bench(__doc__, [screening]).run()
