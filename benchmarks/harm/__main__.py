from benchmarks import harm
from benchmarks.common import Bench
from benchmarks.harm.decisions import policies
from benchmarks.harm.estimates import fdu_class_shares, fdu_pairs, fdu_peers, streams
from benchmarks.harm.labelling import label_loop, selection
from benchmarks.harm.paper_retraining import paper_retraining
from benchmarks.harm.translation import translation

PARTS = [
    *(fdu_pairs, fdu_peers, fdu_class_shares, streams),
    *(policies, label_loop, selection),
    *(paper_retraining, translation),
]

if __name__ == "__main__":
    Bench(harm.__doc__, PARTS).run()
