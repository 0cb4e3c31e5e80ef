"""`train` and `predict`."""

import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from adapters.config.schema import DEFAULT_EMBEDDING
from adapters.demo.reviews import reviews
from monitor.records import Record
from tests.workspace import COMMAND, traffic


@pytest.fixture
def task(workspace):
    workspace.write("phones.jsonl", reviews("phones", 600, seed=0))
    workspace.write("target.jsonl", traffic("cameras", 200))
    return "--source", "phones.jsonl", "--target", "target.jsonl", "--out", "model"


@pytest.fixture
def small_transformer(tmp_path):
    """One untrained layer, with the default model's tokenizer."""
    from transformers import AutoTokenizer, BertConfig, BertModel, set_seed

    set_seed(0)
    sizes = {"hidden_size": 128, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    BertModel(BertConfig(**sizes, initializer_range=0.1)).save_pretrained(tmp_path / "small")
    AutoTokenizer.from_pretrained(DEFAULT_EMBEDDING, model_max_length=16).save_pretrained(tmp_path / "small")
    return "small"


def answers(workspace, records):
    lines = workspace.run("predict", "model", workspace.write("test.jsonl", records)).stdout.splitlines()
    return [json.loads(line) for line in lines]


def accuracy(lines, records):
    return np.mean([line["prediction"] == record.label for line, record in zip(lines, records, strict=True)])


def test_train_then_predict(workspace):
    swapped = [
        Record(r.text, label="positive" if r.label == "negative" else "negative")
        for r in reviews("kitchen", 300, 0)
    ]
    workspace.write("kitchen.v2.jsonl", swapped)
    for name in ("phones", "novels"):
        workspace.write(f"{name}.train.jsonl", reviews(name, 300, seed=0))
    workspace.write("target.jsonl", traffic("cameras", 200))
    workspace.write("known.jsonl", reviews("cameras", 100, seed=1))
    sources = ["--source", "kitchen.v2.jsonl", "--source", "phones.train.jsonl", "novels.train.jsonl"]
    workspace.run(
        "train",
        *sources,
        "--target",
        "target.jsonl",
        "--validation",
        "known.jsonl",
        "--out",
        "model",
        "--encoder=fast",
    )
    pulls = json.loads((workspace.folder / "model/training.json").read_text())["pulls"]
    assert pulls["kitchen"] == 0 < pulls["novels"]
    assert pulls["phones"] > 0

    test = reviews("cameras", 600, seed=2)
    workspace.append(test[:5])
    workspace.append(b'{"text": ""}\n')
    workspace.append(test[5:])
    lines = [
        json.loads(line) for line in workspace.run("predict", "model", "stream.jsonl").stdout.splitlines()
    ]
    assert lines.pop(5)["prediction"] is None
    assert (
        np.mean([line["prediction"] == record.label for line, record in zip(lines, test, strict=True)]) > 0.85
    )
    assert all(0.5 <= line["confidence"] <= 1 for line in lines)


def test_train_refuses_what_it_cannot_learn_from(workspace):
    workspace.write("a.jsonl", reviews("novels", 50, seed=0))
    workspace.write("a.2.jsonl", traffic("novels", 50))
    rest = ["--target", "a.jsonl", "--out", "model"]
    assert "would both be the domain `a`" in workspace.refusal(
        "train", "--source", "a.jsonl", "a.2.jsonl", *rest
    )
    assert "0 labelled records" in workspace.refusal("train", "--source", "a.2.jsonl", *rest)
    assert not (workspace.folder / "model").exists()


def test_train_searches_and_follows_an_objective(workspace, task):
    floor = "floors: {negative: {recall: 0.9}}"
    done = workspace.run("train", *task, "--encoder=fast", "--beta=0", "--search=2", "--objective", floor)
    printed = " ".join(done.stdout.split())
    assert "The best of 2 trials had" in printed
    assert "The floor of 90% on recall for `negative` is met" in printed
    assert "--objective is not valid YAML" in workspace.refusal("train", *task, "--objective", "floors: {")


def test_predict_names_what_is_wrong_with_a_bundle(fitted):
    model = Path(fitted.status().model)
    assert "not a readable model bundle" in fitted.refusal("predict", ".", "phones.jsonl")
    assert "is a reference bundle" in fitted.refusal("predict", fitted.status().reference, "phones.jsonl")
    (model / "tensors.safetensors").write_bytes(b"cut")
    assert "is damaged" in fitted.refusal("predict", model, "phones.jsonl")
    (model / "bundle.json").write_text('{"format": 99}')
    assert "bundle format 99" in fitted.refusal("predict", model, "phones.jsonl")


def test_a_bilstm_learns_from_a_glove_file(workspace, task):
    words = {word for record in reviews("phones", 600, seed=0) for word in record.text.lower().split()}
    rng, test = np.random.default_rng(0), reviews("phones", 300, seed=2)
    lines = (" ".join([word, *map(str, rng.normal(size=20))]) for word in sorted(words))
    (workspace.folder / "glove.txt").write_text("\n".join(lines))
    workspace.run("train", *task, "--encoder", "bilstm", "--pretrained", "glove.txt", "--beta", 0.01)
    assert accuracy(answers(workspace, test), test) > 0.8
    assert b"battery" not in b"".join(path.read_bytes() for path in (workspace.folder / "model").iterdir())


@pytest.mark.usefixtures("embedding")
def test_a_transformer_bundle_answers_alike_in_a_plain_pipeline(workspace, task, small_transformer):
    from transformers import pipeline

    def last_sentences(count, seed):
        return [Record(r.text.split(". ")[-1], label=r.label) for r in reviews("phones", count, seed)]

    bundle, test = workspace.folder / "model", [*last_sentences(200, 2), Record("long " * 900, label="")]
    workspace.write("phones.jsonl", last_sentences(600, 0))
    workspace.write("target.jsonl", last_sentences(200, 1))
    workspace.run(
        "train", *task, "--encoder", "transformer", "--pretrained", small_transformer, "--beta", 0.01
    )
    ours = answers(workspace, test)
    theirs = pipeline("text-classification", str(bundle))([record.text for record in test], truncation=True)
    assert accuracy(ours, test) > 0.7
    assert [line["prediction"] for line in ours] == [line["label"] for line in theirs]
    assert [line["confidence"] for line in ours] == pytest.approx(
        [line["score"] for line in theirs], abs=1e-3
    )
    assert len({path.stat().st_mode for path in bundle.iterdir()}) == 1

    (bundle / "notes.txt").touch()
    workspace.run("train", *task, "--encoder", "fast")
    ours = {"arms.svg", "bundle.json", "card.md", "tensors.safetensors", "training.json"}
    assert {path.name for path in bundle.iterdir()} == ours | {"notes.txt"}


def test_the_card_keeps_a_sources_name_as_text(workspace, task):
    name = "_<img src=x> $a^$ | 书"
    workspace.write(f"{name}.jsonl", reviews("novels", 100, seed=0))
    assert (
        "Warning"
        not in workspace.run(
            "train", "--source", f"{name}.jsonl", *task, "--encoder=fast", "--time-budget=1m"
        ).stderr
    )
    assert r"| \_\<img src\=x\> \$a\^\$ \| 书 | 100 |" in (workspace.folder / "model/card.md").read_text(
        "utf-8"
    )
    assert name in "".join(ElementTree.parse(workspace.folder / "model/arms.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("format", "header", "line"),
    [("jsonl", b"", b'{"id": %d, "text": "%s"}\n'), ("csv", b"id,text\n", b"%d,%s\n")],
)
def test_predict_answers_each_line_of_a_pipe_before_the_next_comes(fitted, format, header, line):
    command = [*COMMAND, "predict", "bundles/current", "-", "--format", format]
    with subprocess.Popen(
        command, cwd=fitted.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdin.write(header)
        for number, text in enumerate([b"gripping", b"caf\xe9", b"dull"]):
            process.stdin.write(line % (number, text))
            process.stdin.flush()
            assert (json.loads(process.stdout.readline())["prediction"] is None) == (number == 1)
    assert process.returncode == 0


def test_train_never_overwrites_a_daemons_bundle(fitted):
    arguments = "--source", "phones.jsonl", "--target", "phones.jsonl", "--out", "bundles/current"
    assert "never change" in fitted.refusal("train", *arguments)
