"""The data and the reporting that the benchmarks share."""

import argparse
import json
import os
import random
from pathlib import Path

from adapters.datasets import accepted
from adapters.demo.story import read_fdu_mtl
from adapters.reading.options import ReadOptions


class Bench:
    def __init__(self, description, parts):
        parser = argparse.ArgumentParser(description=description)
        data = os.environ.get("DRIFTWARDEN_DATA")
        parser.add_argument("--data", type=Path, default=data, required=not data, help="the real data sets")
        parser.add_argument("--out", type=Path, help="a file to append each result to, as it comes")
        parser.add_argument("--only", choices=[part.__name__ for part in parts], action="append")
        self._arguments = parser.parse_args()
        self._parts = parts
        self.data = self._arguments.data

    def run(self):
        for part in self._parts:
            if part.__name__ in (self._arguments.only or [part.__name__]):
                for result in part(self):
                    self._report({"benchmark": part.__name__} | result)

    def _report(self, result):
        line = json.dumps({key: round(x, 4) if isinstance(x, float) else x for key, x in result.items()})
        print(line, flush=True)
        if self._arguments.out:
            with self._arguments.out.open("a") as file:
                print(line, file=file)

    @property
    def fdu_domains(self):
        return sorted(path.name.partition(".")[0] for path in (self.data / "fdu-mtl").glob("*.task.train"))

    def fdu(self, domain, part="train"):
        return read_fdu_mtl(self.data / "fdu-mtl", domain, part)

    def dataset(self, name):
        return list(accepted(self.data / f"{name}.jsonl.gz", ReadOptions()))


def shuffled(items, seed):
    return random.Random(seed).sample(items, len(items))
