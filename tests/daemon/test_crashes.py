"""Nothing is lost or counted twice, whenever the daemon dies."""

import os
import random
import resource
import shutil
import signal
import time
from itertools import islice, pairwise

import msgspec
import pytest

from tests.workspace import Workspace, comparable, traffic, wait_until

KILLS = int(os.environ.get("DRIFTWARDEN_KILLS", 6))


@pytest.mark.parametrize("size", [100, 1500])  # the larger is scored in parts, whose sums must survive
def test_kill_9_at_random_moments_changes_no_event(fitted, tmp_path_factory, size):
    fitted.configure(window={"size": size, "max_age": None}, retrain={"launcher": "none"})
    unbroken = Workspace(tmp_path_factory.mktemp("unbroken"), **fitted.settings)
    shutil.copytree(fitted.folder, unbroken.folder, dirs_exist_ok=True)
    rng = random.Random(size)
    products = [rng.choice(["novels", "novels", "films", "cameras"]) for _ in range(2 * KILLS)]
    encode = msgspec.json.Encoder().encode_lines
    stream = b"".join(encode(traffic(name, 1000, seed)) + b"{bad\n" for seed, name in enumerate(products))
    cuts = [0, *sorted(rng.sample(range(len(stream)), KILLS - 1)), len(stream)]  # mostly in mid-line

    for start, end in pairwise(cuts):
        read_before = fitted.status().documents
        daemon = fitted.start()
        fitted.append(stream[start:end])
        if rng.random() < 0.2 or stream.count(b"\n", start, end) < 3:
            time.sleep(rng.uniform(0, 1.5))  # while it starts
        else:
            wait_until(lambda before=read_before: fitted.status().documents > before)
            time.sleep(rng.uniform(0, 0.05))  # while it reads
        daemon.stop(signal.SIGKILL)
    fitted.run("run", "--once")
    unbroken.append(stream)
    unbroken.run("run", "--once")

    status = fitted.status()
    assert (status.documents, status.rejected) == (1000 * len(products), len(products))
    assert status.windows == status.documents // size
    assert comparable(fitted.events()) == comparable(unbroken.events())
    kept = "SELECT id, window, prediction, confidence FROM documents ORDER BY n"
    assert fitted.query(kept) == unbroken.query(kept)


def test_an_unfilled_window_stays_open_and_batch_sizes_do_not_matter(fitted, tmp_path_factory):
    whole = Workspace(tmp_path_factory.mktemp("whole"), **fitted.settings)
    shutil.copytree(fitted.folder, whole.folder, dirs_exist_ok=True)
    records = traffic("films", 230)
    for start, end in ((0, 8), (8, 150), (150, 230)):
        fitted.append(records[start:end])
        fitted.run("run", "--once")
        status = fitted.status()
        assert (status.documents, status.windows, status.open_window_documents) == (
            end,
            end // 100,
            end % 100,
        )
    whole.append(records)
    whole.run("run", "--once")
    assert comparable(fitted.events()) == comparable(whole.events())


def test_a_restart_during_a_slight_lasting_shift_changes_no_event(fitted, tmp_path_factory):
    fitted.configure(retrain={"launcher": "none"})
    unbroken = Workspace(tmp_path_factory.mktemp("unbroken"), **fitted.settings)
    shutil.copytree(fitted.folder, unbroken.folder, dirs_exist_ok=True)
    commoner = (record for record in traffic("novels", 3000, seed=99) if "library" in record.text)
    records = [r for seed in range(1, 16) for r in [*traffic("novels", 87, seed), *islice(commoner, 13)]]
    unbroken.append(records)
    unbroken.run("run", "--once")
    [opened] = unbroken.events("incident")
    assert opened["explanation"]["since"] < opened["seq"]  # it took several windows together

    cuts = [0, 100 * opened["seq"] - 50, 100 * opened["seq"] + 150, len(records)]
    for start, end in pairwise(cuts):
        fitted.append(records[start:end])
        fitted.run("run", "--once")
    assert comparable(fitted.events()) == comparable(unbroken.events())


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_full_disk_pauses_intake_and_loses_nothing(fitted):
    daemon = fitted.start().ready()
    fitted.append(traffic("novels", 150))
    fitted.wait_for(documents=150)
    unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (4096, unlimited[1]))
    fitted.append(traffic("novels", 300, seed=8))
    daemon.wait_for_log("cannot be written")
    assert daemon.get("/readyz")[0] == 503
    assert daemon.get("/healthz")[0] == 200
    assert fitted.status().documents == 150

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, unlimited)
    fitted.wait_for(documents=450)
    daemon.ready()
    assert [event["seq"] for event in fitted.events("window")] == [1, 2, 3, 4]
    assert fitted.query("SELECT count(*), count(DISTINCT id) FROM documents") == [(400, 400)]
    assert fitted.query("PRAGMA integrity_check") == [("ok",)]


def test_stopping_in_mid_fit_leaves_no_job_behind_and_the_next_start_fits(workspace):
    workspace.write_reviews()
    daemon = workspace.start()
    wait_until(workspace.running_jobs)
    assert daemon.get("/readyz") == (503, "starting\n")
    assert daemon.stop() == 0
    assert workspace.running_jobs() == []
    workspace.run("fit")
    assert workspace.status().reference_version == 1


def test_a_fit_that_was_interrupted_and_is_no_longer_needed_is_dropped(fitted):
    archive = fitted.settings["archive"]
    fitted.configure(archive={})
    daemon = fitted.start()
    wait_until(fitted.running_jobs)[0].pause()
    daemon.stop(signal.SIGKILL)
    fitted.configure(archive=archive)
    fitted.run("run", "--once")
    assert (fitted.running_jobs(), fitted.status().job, fitted.events()) == ([], None, [])
