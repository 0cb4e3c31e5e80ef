"""Run a release on generated reviews, and pack the folder that it leaves. See README.md."""

import json
import re
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import safetensors.numpy
import yaml
from tokenizers import Tokenizer, models

from adapters.datasets import write_records
from adapters.demo.reviews import reviews
from adapters.demo.story import unlabelled

PLACE = "/FOLDER"  # stands for the folder's own path


def write_embedding(folder):
    texts = (record.text for name in ("novels", "films", "phones") for record in reviews(name, 200, 0))
    words = ["[UNK]", *sorted({word for text in texts for word in re.findall(r"\w+", text.lower())})]
    folder.mkdir()
    numbers = {word: number for number, word in enumerate(words)}
    Tokenizer(models.WordLevel(numbers, "[UNK]")).save(str(folder / "tokenizer.json"))
    table = np.random.default_rng(0).normal(size=(len(words), 24)).astype(np.float32)
    safetensors.numpy.save_file({"embeddings.word_embeddings.weight": table}, folder / "model.safetensors")


def fill(folder):
    def run(*arguments):
        command = [sys.executable, "-m", "adapters.cli.main", *arguments]
        printed = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout
        return printed.replace(str(folder), PLACE)

    def read(records, window_size, extra=b""):
        config = {
            "reference": "reference.jsonl",
            "archive": {"phones": "phones.jsonl"},
            "source": {"files": ["stream.jsonl"]},
            "embedding": "vectors",
            "window": {"size": window_size},
            "retrain": {"launcher": "none"},
            "http": {"listen": "127.0.0.1:0"},
        }
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        with (folder / "stream.jsonl").open("ab") as stream:
            stream.write(extra + msgspec.json.Encoder().encode_lines(list(map(unlabelled, records))))
        run("run", "--once")

    write_embedding(folder / "vectors")
    write_records(folder / "reference.jsonl", reviews("novels", 400, 0))
    write_records(folder / "phones.jsonl", reviews("phones", 150, 0))
    read(reviews("novels", 200, 1) + reviews("films", 300, 1), 100)
    read(reviews("films", 1050, 2), 1100, b"{bad\n")  # 1,000 are scored, and 50 wait
    (folder / "printed-events.jsonl").write_text(run("events"))
    (folder / "printed-status.json").write_text(json.dumps(json.loads(run("status", "--json")), indent=1))
    with closing(sqlite3.connect(folder / "state/state.db", isolation_level=None)) as database:
        moved = "UPDATE positions SET value = CAST(replace(CAST(value AS TEXT), ?, ?) AS BLOB)"
        database.execute(moved, (str(folder), PLACE))
        database.execute("VACUUM")


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, tarfile.open(sys.argv[1], "w:xz") as archive:
        fill(Path(name).resolve())
        archive.add(name, ".", filter=anonymous)
