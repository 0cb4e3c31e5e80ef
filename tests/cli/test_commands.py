import csv
import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from adapters.demo.reviews import reviews
from monitor.records import Record
from tests.workspace import comparable, traffic

ROOT = Path(__file__).parents[2]


def test_init_then_check_on_the_users_own_files(workspace, embedding):
    with (workspace.folder / "tickets.csv").open("w", newline="", encoding="cp1252") as file:
        rows = [(f"{record.text} café", record.label) for record in reviews("novels", 120, seed=0)]
        csv.writer(file, delimiter=";").writerows([("Body", "Label"), *rows])
    arguments = ["init", "-c", "conf/a.yaml", "--reference", "tickets.csv", "--stream", "*.csv"]
    workspace.run(*arguments, "--field", "text=body", "--encoding", "cp1252")
    assert "already exists" in workspace.refusal(*arguments)
    path = workspace.folder / "conf/a.yaml"
    path.write_text(
        path.read_text().replace(":9464", ":0").replace("sentence-transformers/all-MiniLM-L6-v2", embedding)
    )
    report = workspace.run("check", "-c", path).stdout
    assert "120 documents, 120 labelled" in report
    assert "none is rejected" in report
    assert sorted(path.parent.iterdir()) == [path]


def test_the_example_config_runs_the_whole_loop(workspace):
    shutil.copytree(ROOT / "examples", workspace.folder / "examples")
    (workspace.folder / "config.yaml").write_text((ROOT / "config.yaml").read_text().replace(":9464", ":0"))
    assert workspace.run("events").stdout == ""
    assert "Not fitted yet" in workspace.run("status").stdout
    assert workspace.run("run", "--once").stdout == ""
    events = [json.loads(line) for line in workspace.run("events").stdout.splitlines()]
    assert len({event["event_id"] for event in events}) == len(events)
    assert [
        json.loads(line)["state"] for line in workspace.run("events", "--type", "model").stdout.splitlines()
    ] == ["promoted"]
    assert "Version 2" in workspace.run("status").stdout
    manual = (ROOT / "docs/events.md").read_text("utf-8")
    assert [name for event in events for name in (event["type"], *event) if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"reference": "absent.jsonl"}, "absent.jsonl: no such file"),
        ({"reference": "tiny.jsonl"}, "too small: it has 40 distinct documents"),
        ({"reference": "misspelt.jsonl"}, "no prediction in"),
        ({"archive": {"a": "stream.jsonl"}}, "has 0 labelled records"),
        ({"archive": {"a": "stars.jsonl"}}, "shares no class with reference"),
        ({"source": {"files": ["absent/*.jsonl"]}}, "no file matches"),
        ({"embedding": "."}, "lacks tokenizer.json and model.safetensors"),
        ({"state_dir": "stream.jsonl"}, "`state_dir`"),
        ({"bundle_dir": "stream.jsonl"}, "cannot be used: Not a directory"),
    ],
)
def test_a_wrong_setup_is_one_message_and_status_2(workspace, settings, cause):
    workspace.write_reviews()
    workspace.write("tiny.jsonl", reviews("novels", 40, seed=0) * 5)
    workspace.write("stars.jsonl", [Record(f"review {n}", label=str(n % 5)) for n in range(50)])
    workspace.write("misspelt.jsonl", [Record(f"a {n}", label="0", prediction="LABEL_0") for n in range(100)])
    workspace.configure(**settings)
    assert cause in workspace.refusal("run", "--once")


def test_a_missing_config_says_how_to_make_one(workspace):
    assert "driftwarden init" in workspace.refusal("status", "-c", "absent.yaml")


def test_a_failed_download_is_one_message(workspace):
    class NoSuchModel(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(404)

    workspace.write_reviews()
    workspace.configure(embedding="nobody/nothing")
    with HTTPServer(("127.0.0.1", 0), NoSuchModel) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        local = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(workspace.folder / "hub"),
        }
        messages = [workspace.refusal(command, env=os.environ | local) for command in ("fit", "check")]
        hub.shutdown()
    assert all("nobody/nothing is not a folder, and could not be downloaded" in each for each in messages)


def test_compare_gives_the_daemons_verdict(fitted, embedding):
    fitted.append(traffic("films", 100))
    fitted.run("run", "--once")
    arguments = ["compare", "reference.jsonl", "stream.jsonl", "--embedding", embedding]
    verdict = json.loads(fitted.run(*arguments, "--archive", "phones.jsonl", "--json").stdout)
    assert comparable([verdict]) == comparable(fitted.events("window"))
    report = fitted.run(*arguments, "--fail-on-drift", status=1).stdout
    assert "Drift in 100 documents" in report
    assert verdict["terms"][0] in report


def test_a_file_has_not_drifted_from_itself(workspace, embedding):
    workspace.write("a.jsonl", traffic("novels", 1200))
    report = workspace.run(
        "compare", "a.jsonl", "a.jsonl", "--embedding", embedding, "--fail-on-drift"
    ).stdout
    assert "No drift in 1,200 documents" in report
    assert "need labels" in report


def test_eight_documents_get_no_verdict(workspace):
    workspace.write("a.jsonl", traffic("novels", 200))
    workspace.write("b.jsonl", traffic("novels", 8))
    assert "too little data for a verdict" in workspace.refusal("compare", "a.jsonl", "b.jsonl")
