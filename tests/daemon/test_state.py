import json
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from adapters.config.loader import load_config
from adapters.config.schema import Retention
from adapters.demo.reviews import reviews
from adapters.formats.rejections import Rejection
from adapters.sources.base import Batch
from adapters.store.label_tables import LabelTables
from adapters.store.retention import NEWEST_DOCUMENTS, trim_folders, trim_tables
from adapters.store.writer import open_store
from monitor.models.classifier import Predictions
from monitor.records import Record
from monitor.stream.deployment import Deployment
from monitor.stream.events import JobEvent
from monitor.stream.jobs import FitJob
from tests.workspace import traffic, wait_until


@pytest.fixture
def store(workspace):
    with open_store(workspace.config) as store:
        yield store


def test_one_daemon_holds_a_state_folder_which_is_private(fitted):
    fitted.config.state_dir.chmod(0o755)
    fitted.start().ready()
    assert "another driftwarden is using" in fitted.refusal("run", "--once")
    assert "another driftwarden is using" in fitted.refusal("fit")
    assert json.loads(fitted.run("status", "--json").stdout)["running"]
    for private in (fitted.config.state_dir, Path(fitted.status().reference).parent):
        assert stat.S_IMODE(private.stat().st_mode) == 0o700


def test_the_windows_that_enlarged_the_reference_outlast_the_pool_and_a_restart(answering):
    answering.configure(window={"size": 250, "max_age": None})
    sums = []
    for seed in (1, 2):
        answering.append(traffic("novels", 5000, seed))
        answering.run("run", "--once")
        with open_store(answering.config) as store:
            sums.append([entry.calm.count for entry in store.pool(1) if entry.calm])
            assert store.pool(2) == []
    assert sums[0] == sums[1] != []


def test_a_newer_state_format_is_refused_untouched(fitted):
    path = fitted.config.state_dir / "state.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    for command in (["run", "--once"], ["status"]):
        assert "state format 99" in fitted.refusal(*command)
    assert path.read_bytes() == before


def test_a_damaged_state_is_named(fitted):
    (fitted.config.state_dir / "state.db").write_text(
        "This is no database, though it is long enough for one."
    )
    assert "state.db cannot be used" in fitted.refusal("run", "--once")


def test_missing_bundles_are_named_and_fit_force_recovers(fitted):
    fitted.append(traffic("novels", 150))
    fitted.run("run", "--once")
    shutil.rmtree(fitted.config.bundle_dir)
    assert "fit --force" in fitted.refusal("run", "--once")
    fitted.run("fit", "--force")
    fitted.append(traffic("novels", 50, seed=8))
    fitted.run("run", "--once")
    assert [event["reference_version"] for event in fitted.events("window")] == [1, 2]


def test_saving_the_reference_another_way_fits_nothing(fitted):
    reference = fitted.folder / "reference.jsonl"
    reference.write_bytes(b"\xef\xbb\xbf" + reference.read_bytes().replace(b"\n", b"\r\n\r\n"))
    fitted.run("fit")
    assert fitted.status().reference_version == 1


def test_a_changed_reference_is_never_mixed_with_the_old_one(fitted):
    fitted.configure(window={"size": 1200}, retrain={"launcher": "none"})
    fitted.append(traffic("films", 3500))
    fitted.run("run", "--once")
    assert fitted.status().incident_open
    assert fitted.query("SELECT count(*) FROM window_summary") == [(1,)]

    fitted.write("reference.jsonl", reviews("films", 500, seed=0))
    fitted.configure(outputs={"events": {"file": "out.jsonl"}})
    fitted.run("fit")
    fitted.append(traffic("films", 100, seed=8))
    fitted.run("run", "--once")
    window = fitted.status().window
    assert (window["seq"], window["documents"], window["drift"]) == (3, 1200, False)
    assert (window["reference_version"], window["model_version"]) == (2, 2)
    assert fitted.states("incident") == ["opened", "closed"]
    assert '"state":"closed"' in (fitted.folder / "out.jsonl").read_text()
    assert fitted.query("SELECT model_version, count(*) FROM documents GROUP BY 1") == [(1, 2400), (2, 1200)]


def test_a_retrained_model_outlives_an_edit_of_the_reference_but_not_a_new_task(fitted):
    fitted.append(traffic("cameras", 200))
    fitted.run("run", "--once")
    edited = reviews("novels", 510, seed=0)
    fitted.write("reference.jsonl", edited)
    fitted.run("fit")
    assert (fitted.status().reference_version, fitted.status().model_version) == (2, 2)
    fitted.write("reference.jsonl", [Record(r.text, label=str("plot" in r.text)) for r in edited])
    fitted.configure(archive={})
    fitted.run("fit")
    assert [(event["version"], event["state"]) for event in fitted.events("model")] == [
        (2, "promoted"),
        (3, "promoted"),
    ]


def test_a_changed_embedding_starts_a_new_reference(fitted, embedding):
    moved = shutil.copytree(embedding, fitted.folder / "vectors")
    fitted.configure(embedding="vectors")
    fitted.run("fit")
    assert fitted.status().reference_version == 1
    (moved / "tokenizer.json").write_text((moved / "tokenizer.json").read_text("utf-8") + " ", "utf-8")
    fitted.run("fit")
    assert fitted.status().reference_version == 2


def test_a_change_to_the_records_own_embeddings_rejects_what_waited_without_one(fitted):
    def embedded(records):
        vectors = np.random.default_rng(len(records)).normal(size=(len(records), 8)).tolist()
        lines = ({"text": r.text, "embedding": vector} for r, vector in zip(records, vectors, strict=True))
        return "".join(json.dumps(line) + "\n" for line in lines).encode()

    fitted.append(traffic("novels", 30))
    fitted.run("run", "--once")
    (fitted.folder / "reference.jsonl").write_bytes(embedded(traffic("novels", 300, seed=0)))
    fitted.configure(vectors="records")
    fitted.append(embedded(traffic("novels", 110, seed=8)))
    fitted.run("run", "--once")
    status = fitted.status()
    assert (status.rejected_by_reason, status.open_window_documents) == ({"bad_embedding": 30}, 10)
    assert "version 3 is in service" in fitted.run("reference", "accept", "--now").stdout
    assert "records" in fitted.run("reference", "show").stdout


def test_a_grown_archive_keeps_the_model_and_makes_a_retrain_pay(fitted):
    archive = fitted.settings["archive"] | {"food": fitted.write("food.jsonl", reviews("groceries", 400, 0))}
    fitted.configure(archive=archive, retrain={"launcher": "none"})
    fitted.append(traffic("groceries", 300))
    fitted.run("run", "--once")
    status = fitted.status()
    assert (status.reference_version, status.model_version, status.decision["action"]) == (1, 1, "retrain")


def test_a_smaller_window_size_splits_what_was_waiting(fitted):
    fitted.append(traffic("novels", 90))
    fitted.run("run", "--once")
    fitted.configure(window={"size": 40})
    fitted.run("run", "--once")
    assert [event["documents"] for event in fitted.events("window")] == [40, 40]
    assert fitted.status().open_window_documents == 10


def keep(store, count, text="tea", probability=1.0):
    records = [Record(text, id=str(number)) for number in range(count)]
    store.keep(records, Predictions.recorded(records), None, probability)
    store.commit()


def test_a_busy_stream_keeps_a_sample_with_its_probability(store):
    keep(store, 4000, probability=0.25)
    [(probability, count)] = store.database.execute("SELECT probability, count(*) FROM documents GROUP BY 1")
    assert (probability, count) == (0.25, pytest.approx(1000, abs=100))


def test_retention_bounds_every_table_and_spares_the_totals(store):
    now = time.time()
    store.accept("files", Batch(rejected=[Rejection("bad_json", f"a:{n}", "", b"") for n in range(30)]), now)
    for number in range(150):
        store.emit(JobEvent(number, "failed"))
    keep(store, 12_000, text="x" * 1500)
    limits = Retention(max_events=100, dead_letters=10, max_size="10MB")
    trim_tables(store, limits, now)
    assert [json.loads(event)["id"] for event in store.events()] == list(range(50, 150))
    assert [letter["position"] for letter in store.dead_letters()] == [f"a:{n}" for n in range(20, 30)]
    kept = [record.id for record, _ in store.documents(1)]
    assert NEWEST_DOCUMENTS <= len(kept) <= 6000
    assert kept[-1] == "11999"

    trim_tables(store, limits, now + 31 * 86400)
    assert (list(store.documents(1)), store.dead_letters(), len(list(store.events()))) == ([], [], 100)
    trim_tables(store, limits, now + 366 * 86400)
    assert list(store.events()) == []
    assert (store.counters.jobs, store.counters.rejected) == ({"failed": 150}, {"bad_json": 30})


def test_old_bundles_go_but_not_those_in_service_or_next_for_rollback(workspace, store):
    workspace.configure(retention={"bundles": 2})
    bundle_dir = workspace.config.bundle_dir

    def add(kind):
        job = FitJob("job")
        bundle = store.next_bundle(kind, job)
        (bundle_dir / bundle.folder).mkdir(parents=True)
        store.add_bundle(bundle, job)
        store.commit()
        return bundle

    (bundle_dir / "models/of-another-state").mkdir(parents=True)
    reference, models = add("reference"), [add("model") for _ in range(7)]
    for model in models[:3]:
        store.deploy(Deployment(reference, model, None, "", {}))
    store.deploy(Deployment(add("reference"), models[2], None, "", {}))
    store.commit()
    trim_folders(store, workspace.config)
    left = sorted(folder.name for folder in bundle_dir.glob("models/*"))
    assert left == ["0002-job", "0003-job", "0006-job", "0007-job", "of-another-state"]


def test_fit_refuses_to_call_missing_bundles_fitted(fitted):
    shutil.rmtree(fitted.config.bundle_dir)
    assert "fit --force" in fitted.refusal("fit")


def test_a_state_restored_alone_never_serves_a_bundle_made_since(fitted):
    backup = shutil.copytree(fitted.config.state_dir, fitted.folder / "backup")
    fitted.write("reference.jsonl", reviews("films", 300, seed=0))
    fitted.run("fit")
    shutil.rmtree(fitted.config.state_dir)
    backup.rename(fitted.config.state_dir)
    fitted.write("reference.jsonl", reviews("cameras", 200, seed=0))
    fitted.run("fit")
    shown = json.loads(fitted.run("reference", "show", "--json").stdout)
    assert (shown["version"], shown["documents"]) == (3, 200)


def test_a_state_knows_its_config_wherever_the_folders_move(fitted):
    other = fitted.folder / "other.yaml"
    other.write_text(json.dumps(fitted.settings | {"reference": "phones.jsonl", "archive": {}}))
    moved = shutil.copytree(fitted.folder, fitted.folder.with_name(fitted.folder.name + "-moved"))
    for command in ("fit", "status", "check"):
        assert "is the state of" in fitted.refusal(command, "-c", moved / "other.yaml")
    fitted.run("status", "-c", moved / "config.yaml")
    (moved / "config.yaml").rename(moved / "renamed.yaml")
    fitted.run("fit", "-c", moved / "renamed.yaml")
    assert "renamed.yaml" in fitted.refusal("status", "-c", moved / "other.yaml")


def test_init_gives_a_second_config_folders_of_its_own(workspace):
    for _ in range(2):
        workspace.run("init", "-c", "spam.yaml", "--force")
        config = load_config(workspace.folder / "spam.yaml")
        assert (config.state_dir.name, config.bundle_dir.name) == ("state-spam", "bundles-spam")


def test_adding_times_to_the_reference_fits_it_again_and_keeps_the_model(workspace):
    records = [record for product in ("novels", "films", "phones") for record in reviews(product, 150, 0)]
    workspace.write("reference.jsonl", records)
    workspace.run("fit")
    workspace.write("reference.jsonl", [replace(each, time=1.7e9 + n) for n, each in enumerate(records)])
    workspace.run("fit")
    assert json.loads(workspace.run("reference", "show", "--json").stdout)["bursty"]
    assert (workspace.status().reference_version, workspace.status().model_version) == (2, 1)


def test_every_write_waits_for_a_full_disk(store):
    def free_some_space(error):
        errors.append(error)
        store.database.execute("PRAGMA query_only = OFF")

    errors, store.on_write_error = [], free_some_space
    for write in (lambda: LabelTables(store).documents(["a"]), lambda: keep(store, 1)):
        store.database.execute("PRAGMA query_only = ON")
        write()
    assert (len(errors), len(list(store.documents(1)))) == (2, 1)


def test_numpy_is_not_imported_before_the_entry_point_has_limited_its_threads():
    code = "import sys, adapters.cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_sighup_while_the_daemon_starts_does_not_end_it(fitted):
    daemon = fitted.start()
    wait_until(lambda: "numpy" in Path(f"/proc/{daemon.process.pid}/maps").read_text(), pause=0.001)
    daemon.process.send_signal(signal.SIGHUP)
    assert daemon.ready().stop() == 0
