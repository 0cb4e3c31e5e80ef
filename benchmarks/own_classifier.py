"""A DistilBERT spam filter, watched through its logs, is retrained for YouTube by the real daemon."""

import json
import os
import shutil
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import transformers
from msgspec.structs import replace

from adapters.artifacts.models import load_model
from adapters.formats.datasets import read_records, write_records
from adapters.jobs.own_classifier import classifier_to_train
from adapters.jobs.train_model import train_model
from benchmarks.common import Bench, accuracy, shuffled
from monitor.records import Record
from monitor.training.hyperparameters import TrainingSettings
from monitor.training.own_head import Rehearsal
from monitor.training.pipelines import corpus_of
from tests.workspace import Workspace

BASE = "distilbert/distilbert-base-uncased"
NAMES = ["SPAM", "HAM"]  # neither spelled nor ordered as the labels are
TRAINING, REFERENCE, SMS_TEST = 2000, 1000, 500  # of the SMS
STREAM = 1000  # of YouTube's comments; the rest are the test set
WINDOW, ARCHIVED = 200, 400


def fine_tune(base, names, records, folder, rate=5e-5, epochs=1):
    """As a user would, with no part of driftwarden. A folder that is there already is kept."""
    if folder.exists():
        return folder
    torch.manual_seed(0)
    ids = {name: index for index, name in enumerate(names)}
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        base, id2label=dict(enumerate(names)), label2id=ids
    ).train()
    batches = [records[start : start + 16] for start in range(0, len(records), 16)] * epochs
    optimiser = torch.optim.AdamW(model.parameters(), rate, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimiser, len(batches) // 10, len(batches))
    for batch in batches:
        texts = [record.text for record in batch]
        inputs = tokenizer(texts, truncation=True, max_length=48, padding=True, return_tensors="pt")
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
            loss = model(**inputs, labels=torch.tensor([ids[each.label.upper()] for each in batch])).loss
        loss.backward()
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    for part in (model, tokenizer):
        part.save_pretrained(folder)
    return folder


class Server:
    """The user's server, which knows only `transformers`."""

    def __init__(self, folder, name):
        self.pipeline, self._name = transformers.pipeline("text-classification", str(folder)), name

    def logs(self, records):
        answers = self.pipeline([record.text for record in records], truncation=True)
        return [
            replace(record, prediction=answer["label"], confidence=answer["score"], model=self._name)
            for record, answer in zip(records, answers, strict=True)
        ]


def _right(logs):
    return 100 * float(np.mean([record.prediction.lower() == record.label for record in logs]))


def _unlabelled(logs):
    return [replace(record, label=None) for record in logs]


@cache
def _spam(bench):
    """The first model's folder, and its answers on the SMS that it never saw and on YouTube's comments."""
    sms, youtube = (
        shuffled(list({record.text: record for record in bench.data.domains("spam")[name]}.values()), 0)
        for name in ("sms", "youtube")
    )
    first = fine_tune(BASE, NAMES, sms[:TRAINING], bench.out.resolve() / "own_classifier" / "first")
    if not (saved := first.parent / "logs.jsonl").exists():
        records = [*sms[TRAINING : TRAINING + REFERENCE + SMS_TEST], *youtube]
        records = [Record(each.text, str(number), label=each.label) for number, each in enumerate(records)]
        write_records(saved, Server(first, "v1").logs(records))
    logs = read_records(saved)
    return first, logs[:REFERENCE], logs[REFERENCE : REFERENCE + SMS_TEST], logs[REFERENCE + SMS_TEST :]


def _workspace(bench, name, reference, **settings):
    shutil.rmtree(folder := bench.out.resolve() / "own_classifier" / name, ignore_errors=True)
    classes = [name.lower() for name in NAMES]
    workspace = Workspace(folder, classes=classes, window={"size": WINDOW}, **settings)
    workspace.write("reference.jsonl", reference)
    return workspace


def own_classifier(bench):
    """The daemon asks for the labels and starts the job. The baselines get the same stream and labels."""
    first, reference, sms, youtube = _spam(bench)
    stream, test = youtube[:STREAM], youtube[STREAM:]
    yield {"model": "the first", "YouTube": _right(test), "SMS": _right(sms)}
    retrains = {
        "own": {"encoder": "transformer", "pretrained": str(first)},
        "new-head": {"encoder": "transformer", "pretrained": BASE},
        "fast": {"encoder": "fast"},
    }
    for name, retrain in retrains.items():
        with _workspace(bench, name, reference, retrain={"launcher": "local", **retrain}) as workspace:
            workspace.append(_unlabelled(stream))
            workspace.run("run", "--once")
            started, labels = _children_seconds(), _label_until_retrained(workspace, stream)
            seconds, [verdict] = _children_seconds() - started, workspace.events("model")
            if name == "fast":
                model = load_model(Path(verdict["path"]))
                after = [model.predict(own).onto(own) for own in (test, sms)]
            else:
                server = Server(verdict["path"], "v2")
                after = [server.logs(own) for own in (test, sms)]
            row = {"model": name, "YouTube": _right(after[0]), "SMS": _right(after[1]), "labels": labels}
            yield row | {"CPU seconds": seconds, "gate": f"{verdict['state']}. {verdict['reason']}"}
            if name == "own":
                workspace.append(_unlabelled(after[0]))
                workspace.run("run", "--once")
                yield {
                    "its id2label": server.pipeline.model.config.id2label,
                    "once the logs name it": workspace.states("model")[-1],
                    "estimate": 100 * workspace.events("window")[-1]["accuracy"]["estimate"],
                }


def archived_domain(bench):
    """The estimate for YouTube, where the archive has labelled comments without the model's answers."""
    first, reference, _, youtube = _spam(bench)
    archive = [Record(record.text, label=record.label) for record in youtube[STREAM : STREAM + ARCHIVED]]
    for pretrained in (None, str(first)):
        retrain = {"launcher": "local", "encoder": "transformer", "pretrained": pretrained}
        with _workspace(bench, "archived", reference, decision={"retrain_cost": 1e9}) as workspace:
            workspace.configure(retrain=retrain, archive={"comments": workspace.write("old.jsonl", archive)})
            workspace.append(_unlabelled(youtube[:STREAM]))
            workspace.run("run", "--once")
            accuracy = [event["accuracy"] for event in workspace.events("window")]
            means = {
                key: 100 * np.mean([each[key] for each in accuracy]) for key in ("estimate", "low", "high")
            }
            yield {"runs the model": bool(pretrained), "truth": _right(youtube[:STREAM])} | means


def changed_classes(bench, dataset="clinc150", base=BASE, rate=5e-5):
    """`train` on a classifier of 12 intents, with labels that lack 3 of them and name 2 more."""
    by_class = {}
    for record in shuffled(bench.data.dataset(dataset), 0):
        by_class.setdefault(record.label, []).append(record)
    classes = shuffled(sorted(name for name, own in by_class.items() if len(own) >= 150), 0)
    groups = {"kept": classes[:9], "without labels": classes[9:12], "new": classes[12:14]}

    def part(names, start, end):
        return shuffled([record for name in names for record in by_class[name][start:end]], 0)

    folder = bench.out / "own_classifier" / f"{dataset}-{Path(base).name}"
    fine_tune(
        base, [name.upper() for name in classes[:12]], part(classes[:12], 0, 50), folder, rate, epochs=4
    )
    labelled, target = part(groups["kept"] + groups["new"], 50, 80), part(classes[:14], 80, 110)
    settings = TrainingSettings(encoder="transformer", pretrained=str(folder), beta=0)
    own, corpus = (
        classifier_to_train(settings, classes[:12], labelled),
        corpus_of({"a": labelled}, target, [])[0],
    )

    def row(name, model):
        return {"model": name} | {key: 100 * accuracy(model, part(groups[key], 110, 150)) for key in groups}

    yield row("the first", own.model)
    yield row("retrained", train_model(corpus, settings, own=own).model)
    with mock.patch.object(Rehearsal, "of", return_value=None):
        yield row("without rehearsal", train_model(corpus, settings, own=own).model)


def _label_until_retrained(workspace, stream):
    truth, count = {record.id: record.label for record in stream}, 0
    while not workspace.events("model"):
        rows = [json.loads(line) for line in workspace.run("labels", "export").stdout.splitlines()]
        assert rows, workspace.status().decision
        labels = "\n".join(json.dumps({"id": row["id"], "label": truth[row["id"]]}) for row in rows)
        workspace.run("labels", "import", "-", input=labels)
        workspace.run("run", "--once", env=os.environ)  # not forked, so that its CPU time is counted
        count += len(rows)
    return count


def _children_seconds():
    return os.times().children_user + os.times().children_system


if __name__ == "__main__":
    Bench(__doc__, [own_classifier, archived_domain, changed_classes]).run()
