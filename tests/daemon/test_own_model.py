"""Users who serve their own model, and those who train it too."""

import json
import pickle
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from adapters.artifacts.bundles import read_model
from adapters.demo.reviews import reviews
from adapters.system.files import is_locked
from monitor.models.classifier import Predictions
from monitor.records import Record
from tests.workspace import traffic, wait_until

EXAMPLE = str(Path(__file__).parents[2] / "examples/train_sklearn.py")


@pytest.fixture
def first(fitted):
    """Puts the user's first model's answers on records. The stream so far has drifted."""
    model = read_model(Path(fitted.status().model))

    def answered(records):
        return [replace(record, model="v1") for record in model.predict(records).onto(records)]

    fitted.write("reference.jsonl", answered(reviews("novels", 500, seed=3)))
    fitted.append(answered(traffic("cameras", 300)))
    return answered


def test_a_successor_is_published_only_with_a_launcher_and_waits_for_the_user(fitted, first):
    fitted.run("run", "--once")
    status = fitted.status()
    assert (status.model, status.decision["action"], status.jobs) == (None, "retrain", {})

    fitted.configure(retrain={"launcher": "local", "on_promotion": ["false"]})
    fitted.append(first(traffic("cameras", 600, seed=8)))
    fitted.run("run", "--once")
    [published] = fitted.events("model")
    status = fitted.status()
    assert (published["state"], published["path"]) == ("published", status.published_model)
    assert (status.model, status.incident_open, status.jobs["started"]) == (None, True, 1)
    assert not (fitted.folder / "bundles/current").exists()

    fitted.run("models", "reject", published["version"])
    assert status.hook_pending
    assert (fitted.status().published_model, fitted.status().hook_pending) == (None, False)
    fitted.run("models", "promote", published["version"])
    fitted.append(traffic("cameras", 100, seed=9))
    assert "your model's `prediction`" in fitted.run("run", "--once").stderr
    assert "your model's `prediction`" in fitted.status().limitation
    assert "Your own first model" in fitted.run("models", "rollback").stdout


def test_the_example_program_trains_a_model_that_is_promoted_when_the_records_name_it(fitted, first):
    # The user's own training set has words and a class that driftwarden has never seen.
    own = [Record(f"quux zorkmid {number}", label="gibberish") for number in range(30)]
    fitted.configure(retrain={"command": [sys.executable, EXAMPLE, fitted.write("$(touch shell)", own)]})
    fitted.run("run", "--once")
    bundle = Path(fitted.status().published_model)
    assert "only your own program" in fitted.refusal("predict", bundle, "phones.jsonl")
    assert not (fitted.folder / "shell").exists()
    model = pickle.loads((bundle / "files/model.pickle").read_bytes())
    assert model.predict(["quux zorkmid"]).tolist() == ["gibberish"]

    def second(records):
        answers = Predictions.likeliest(
            model.predict_proba([r.text for r in records]), model.classes_.tolist()
        )
        return [replace(record, model="v2") for record in answers.onto(records)]

    fitted.append(first(traffic("cameras", 100, seed=8)) + second(traffic("cameras", 300, seed=9)))
    fitted.run("run", "--once")
    assert fitted.states("model") == ["published", "promoted"]
    assert (fitted.status().model, fitted.status().published_model) == (str(bundle), None)
    assert fitted.events("window")[-1]["accuracy"]["estimate"] > 0.8
    # The window that named it was judged by the first model's calibration, so it counts for nothing.
    named = next(window for window in fitted.events("window") if window["model"] == "v2")
    assert "calibrated for the model before" in named["accuracy"]["basis"]
    assert fitted.status().versions[-1]["first_seq"] == named["seq"] + 1
    assert named["seq"] not in [each["seq"] for each in fitted.events("decision") + fitted.events("health")]

    # A new calibration must not take the reference's predictions, which are the first model's.
    fitted.configure(
        archive=fitted.settings["archive"] | {"films": fitted.write("films.jsonl", reviews("films", 200, 0))}
    )
    fitted.append(second(reviews("cameras", 200, seed=10)))
    fitted.run("run", "--once")
    accuracy = fitted.events("window")[-1]["accuracy"]
    assert fitted.status().model == str(bundle)
    assert accuracy["estimate"] == pytest.approx(accuracy["realised"], abs=0.1)


def test_the_program_is_given_ranked_sources_and_no_label_of_its_exam(fitted):
    keep = (
        "import shutil, sys, os; shutil.copytree(os.path.dirname(sys.argv[1]), 'seen'); sys.exit('a secret')"
    )
    fitted.configure(retrain={"command": [sys.executable, "-c", keep]})
    fitted.append(traffic("cameras", 200))
    assert "a secret" not in fitted.run("run", "--once").stderr
    assert fitted.events("job")[-1]["reason"].startswith("`retrain.command` ended with status 1;")
    assert "a secret" in (fitted.folder / "state/failed-job.log").read_text()

    def read(path):
        return list(map(json.loads, (fitted.folder / "seen" / Path(path).name).read_text().splitlines()))

    job = json.loads((fitted.folder / "seen/job.json").read_text())
    assert [source["name"] for source in job["sources"]] == ["phones", "reference"]
    assert 120 < len(read(job["target"])) < 180  # of 200, since the gate keeps a fifth for itself
    assert {key for record in read(job["exam"]) for key in record} == {"id", "text"}
    learned = {record["text"] for source in job["sources"] for record in read(source["path"])}
    assert learned.isdisjoint(record["text"] for record in read(job["exam"]))


def test_a_stop_ends_the_users_program_too(fitted):
    hold = "import fcntl, time; fcntl.flock(f := open('held', 'w'), fcntl.LOCK_EX); time.sleep(300)"
    fitted.configure(retrain={"command": [sys.executable, "-c", hold]})
    daemon = fitted.start().ready()
    fitted.append(traffic("cameras", 200))
    wait_until(lambda: is_locked(fitted.folder / "held"))
    assert daemon.stop() == 0
    wait_until(lambda: not is_locked(fitted.folder / "held"), 20)
