"""Going on from the user's own Hugging Face classifier, with a tiny one whose texts are made-up words."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from adapters.artifacts.models import load_model
from adapters.cli.app import app
from adapters.cli.preflight import preflight
from adapters.formats.datasets import write_records
from adapters.jobs.folder import JobFolder, RecalibrateTask, RetrainTask
from adapters.jobs.launchers.local import LocalJob
from adapters.jobs.model_in_service import classifier_to_retrain, with_its_answers
from adapters.jobs.own_classifier import classifier_to_train
from adapters.jobs.runner import do_job
from monitor.errors import InputError
from monitor.records import Record
from monitor.training.hyperparameters import TrainingSettings
from monitor.training.output_classes import sample_to_check
from tests.daemon.shaped import run_once
from tests.workspace import Workspace

CLASSES = ["spam", "ham", "fraud"]  # in the order of the classifier's outputs
WORDS = [f"{stem}{n}" for stem in (*CLASSES, "refund", "new", "any") for n in "abcdef"]


def documents(count, classes=CLASSES, seed=0, **stems):
    """Each has two words of its class, or of the stem that is given for it."""
    rng = random.Random(seed)
    return [
        Record(
            " ".join(stem + rng.choice("abcdef") for stem in [stems.get(label, label), "any", "any"] * 2),
            id=f"{seed}-{number}",
            label=label,
        )
        for number, label in enumerate(rng.choices(classes, k=count))
    ]


def served(folder, records, model="v1"):
    """As the user's server logs them."""
    from transformers import pipeline

    answers = pipeline("text-classification", str(folder))([each.text for each in records], batch_size=500)
    return [
        replace(record, prediction=answer["label"], confidence=answer["score"], model=model)
        for record, answer in zip(records, answers, strict=True)
    ]


def accuracy(answered):
    return np.mean([record.prediction.lower() == record.label for record in answered])


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A classifier whose outputs are SPAM, HAM and FRAUD. It takes the words `new...` for ham."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

    torch.manual_seed(0)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    tokenizer = BertTokenizer({piece: number for number, piece in enumerate(pieces)})
    sizes = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    names = dict(enumerate(map(str.upper, CLASSES)))
    config = BertConfig(
        vocab_size=len(pieces), max_position_embeddings=32, id2label=names, initializer_range=0.1, **sizes
    )
    model, folder = BertForSequenceClassification(config), tmp_path_factory.mktemp("first")
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for step in range(40):
        batch = documents(32, seed=step) + documents(4, ["ham"], step, ham="new")
        inputs = tokenizer([record.text for record in batch], return_tensors="pt")
        optimiser.zero_grad()
        model(**inputs, labels=torch.tensor([CLASSES.index(each.label) for each in batch])).loss.backward()
        optimiser.step()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    """Jobs run in this process, which has imported torch already, and each batch is read whole."""
    monkeypatch.setattr(LocalJob, "ensure_started", lambda job: do_job(job._folder))
    monkeypatch.setattr("monitor.training.transformer.TransformerClassifier.group", 256)


@pytest.fixture
def altered(first, tmp_path):
    """Makes a copy of it with other settings in config.json."""

    def copy(names=None, **settings):
        folder = shutil.copytree(first, tmp_path / "altered", dirs_exist_ok=True)
        if names:
            settings |= {"id2label": dict(enumerate(names)), "label2id": {n: i for i, n in enumerate(names)}}
        config = json.loads((folder / "config.json").read_text()) | settings
        (folder / "config.json").write_text(json.dumps(config))
        return folder

    return copy


def start(folder, labelled=None, listed=None, logged=(), encoder="auto"):
    settings = TrainingSettings(encoder=encoder, pretrained=str(folder))
    return classifier_to_train(settings, listed, labelled or documents(60), logged)


def relabelled(records, **names):
    return [replace(record, label=names.get(record.label, record.label)) for record in records]


def as_answers(records):
    return [replace(record, prediction=record.label) for record in records]


UNNAMED = ["LABEL_0", "LABEL_1", "LABEL_2"]


@pytest.mark.parametrize(
    ("names", "given", "classes"),
    [
        (None, {}, CLASSES),
        (UNNAMED, {"listed": CLASSES}, CLASSES),
        (UNNAMED, {"logged": as_answers(documents(60))}, CLASSES),
        (UNNAMED, {"labelled": relabelled(documents(60), spam="0", ham="1", fraud="2")}, ["0", "1", "2"]),
        (["junk", "HAM", "fraud"], {"listed": CLASSES}, CLASSES),
        (["junk", "HAM", "fraud"], {"listed": ["junk", "ham", "fraud"]}, ["junk", "ham", "fraud"]),
        (["junk", "ok", "scam"], {"listed": sorted(CLASSES), "logged": as_answers(documents(60))}, CLASSES),
        (None, {"labelled": documents(60, ["ham", "spam"])}, ["spam", "ham", "FRAUD"]),
    ],
)
def test_each_output_is_matched_with_a_class(altered, names, given, classes):
    assert start(altered(names), **given).network.classes == classes


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"names": UNNAMED}, "nothing shows which of fraud, ham, spam is .*LABEL_0.*--classes"),
        ({"names": ["junk", "ham", "fraud"]}, "answers `junk`, .* for most of the class `spam`"),
        ({"names": ["good", "bad", "ugly"]}, "has the classes good, bad, ugly, and the labels have fraud"),
        ({"names": ["spam"]}, "gives a score"),
        ({"problem_type": "multi_label_classification"}, "is multi-label"),
        ({"num_hidden_layers": 2}, "lacks some of a classifier's weights"),
    ],
)
def test_a_classifier_that_could_only_be_guessed_at_is_refused(altered, changes, message):
    with pytest.raises(InputError, match=message):
        start(altered(**changes))


def test_a_checkpoint_without_its_tokenizer_is_refused(altered):
    for path in list(altered().glob("tokenizer*")):
        path.unlink()
    with pytest.raises(InputError, match="has no tokenizer"):
        start(path.parent)


def test_a_plain_encoder_and_another_tasks_classifier_get_a_new_head(altered, caplog):
    assert start(altered(architectures=["BertModel"])) is None
    assert start(altered(["good", "bad", "ugly"]), encoder="transformer") is None
    assert "gets a new head" in caplog.text


def test_a_model_that_misses_a_rare_answer_is_not_the_one_in_service(first):
    logs = as_answers(documents(2000, ["ham"]))
    rare = as_answers(documents(40, ["spam"], spam="new"))
    assert start(first, logged=logs).in_service
    assert not start(first, logged=rare + logs).in_service
    # Only the latest version's answers count, and a few show nothing.
    assert start(first, logged=rare + [replace(each, model="v2") for each in logs]).in_service
    assert sample_to_check(logs[:20]) == []


def test_a_new_class_is_added_and_one_without_labels_is_kept(first, tmp_path):
    everything, bundle = [*CLASSES, "refund"], tmp_path / "job/input/model"
    write_records(tmp_path / "a.jsonl", documents(600, ["spam", "ham", "refund"]))
    write_records(tmp_path / "b.jsonl", documents(200, everything, seed=1))
    files = {
        "source": tmp_path / "a.jsonl",
        "target": tmp_path / "b.jsonl",
        "out": bundle,
        "pretrained": first,
    }
    options = [f"--{name}={value}" for name, value in files.items()]
    done = CliRunner().invoke(app, ["train", *options, "--beta=0", "--classes=spam,ham,fraud"])
    assert "3 classes, and adds 1" in " ".join(done.stdout.split()), done.exception

    before, after = (json.loads((each / "config.json").read_text()) for each in (first, bundle))
    assert after["id2label"] == {"0": "SPAM", "1": "HAM", "2": "FRAUD", "3": "refund"}
    assert {key for key in before | after if before.get(key) != after.get(key)} == {"id2label", "label2id"}
    assert (bundle / "tokenizer.json").read_bytes() == (first / "tokenizer.json").read_bytes()
    test = documents(200, everything, 2)
    logs = [replace(each, prediction=each.prediction.lower()) for each in served(bundle, test)]
    assert accuracy(logs) > 0.9
    assert load_model(bundle).predict(test).labels == [each.prediction for each in logs]

    # The next retrain goes on from whichever of the two wrote the logs, and from the later if none did.
    task = RetrainTask(TrainingSettings(encoder="auto"), None, timeout=1, pretrained=str(first))
    old = [replace(each, prediction=each.prediction.lower()) for each in served(first, test)]
    found = [classifier_to_retrain(JobFolder(tmp_path / "job"), task, test, each) for each in (logs, old, [])]
    assert [(each.retrained, each.in_service) for each in found] == [
        (True, True),
        (False, True),
        (True, False),
    ]


def test_the_estimate_asks_the_model_about_domains_that_it_did_not_learn(first):
    reference = as_answers(documents(200))
    reference[:10] = relabelled(reference[:10], spam="ham", ham="spam")  # it makes some mistakes there
    domains = {"reference": reference, "learned": documents(100, seed=1), "far": documents(100, spam="new")}
    task = RecalibrateTask(timeout=1, pretrained=str(first))
    answered = with_its_answers(task, domains)
    assert answered["learned"] == domains["learned"]
    assert 0.5 < accuracy(answered["far"]) < 0.8

    domains["reference"] = [replace(record, prediction="ham") for record in reference]  # another model's
    assert with_its_answers(task, domains) == domains


def test_it_is_retrained_published_and_promoted_when_the_logs_name_it(first, tmp_path, embedding):
    retrain = {"launcher": "local", "pretrained": str(first), "beta": 0}
    settings = {"classes": CLASSES, "window": {"size": 500}, "retrain": retrain, "embedding": embedding}
    with Workspace(tmp_path, decision={"retrain_cost": 30}, **settings) as workspace:
        workspace.write("reference.jsonl", served(first, documents(400)))
        lines = " ".join(text for _, text in preflight(workspace.config))
        assert "SPAM as spam" in lines
        assert "Needed for a classifier in `retrain.pretrained`" in lines
        assert "for 200 of 200 documents" in lines

        workspace.append(served(first, documents(1000, seed=1, spam="new")))
        run_once(workspace)
        bundle = Path(workspace.status().published_model)
        own = json.loads((bundle / "training.json").read_text())["own_classifier"]
        assert own["agreement"] == {"documents": 200, "same": 200, "is_enough": True}

        logs = served(bundle, documents(500, seed=2, spam="new"), "v2")
        assert {record.prediction for record in logs} == {"SPAM", "HAM", "FRAUD"}
        assert accuracy(logs) > 0.9
        workspace.append([replace(record, label=None) for record in logs])
        run_once(workspace)
        assert workspace.states("model") == ["published", "promoted"]
