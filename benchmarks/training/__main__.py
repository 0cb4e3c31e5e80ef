from benchmarks import training
from benchmarks.common import Bench
from benchmarks.training.far_domains import far_domains
from benchmarks.training.gate import promotions
from benchmarks.training.imported_labels import stated_gains
from benchmarks.training.mixed_archives import mixed_archives
from benchmarks.training.objectives import objectives, objectives_bilstm
from benchmarks.training.paper_tables import table_3, table_4, table_5
from benchmarks.training.short_texts import short_texts
from benchmarks.training.sources import bad_sources, large_archive
from benchmarks.training.targets import ablation, bandits, bilstm, fast, search, sixteen_domains, transformer

PARTS = [
    fast,
    short_texts,
    bilstm,
    transformer,
    ablation,
    sixteen_domains,
    far_domains,
    bandits,
    mixed_archives,
    search,
    objectives,
    objectives_bilstm,
    table_3,
    table_4,
    table_5,
    bad_sources,
    large_archive,
    promotions,
    stated_gains,
]

if __name__ == "__main__":
    Bench(training.__doc__, PARTS).run()
