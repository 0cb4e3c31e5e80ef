"""`reference accept`, with a daemon and with none."""

import json
import signal

from monitor.records import Record
from tests.workspace import traffic


def references(workspace):
    rows = map(json.loads, workspace.run("reference", "list", "--json").stdout.splitlines())
    return [(row["version"], row["origin"], row["in_service"]) for row in rows]


def test_a_live_daemon_takes_the_traffic_since_the_change_as_normal(fitted):
    daemon = fitted.start().ready()
    fitted.append(traffic("novels", 200) + traffic("films", 500))
    fitted.wait_for(windows=7, incident_open=True)
    accepted = fitted.run("reference", "accept").stdout
    assert accepted == "Accepted the traffic since window 3. Reference version 2 is in service.\n"
    assert fitted.states("incident") == ["opened", "closed"]
    assert references(fitted) == [(1, "the reference file", False), (2, "the traffic since window 3", True)]
    shown = json.loads(fitted.run("reference", "show", "--json").stdout)
    assert (shown["version"], shown["documents"], shown["path"]) == (2, 500, fitted.status().reference)

    daemon.stop(signal.SIGKILL)
    fitted.append(traffic("films", 300, seed=8) + traffic("novels", 100, seed=8))
    fitted.run("run", "--once")
    after = fitted.events("window")[7:]
    assert [event["drift"] for event in after] == [False, False, False, True]
    assert {(event["reference_version"], event["model_version"]) for event in after} == {(2, 1)}


def test_with_no_daemon_it_is_refused_until_there_is_enough_and_then_fitted_on_the_spot(fitted):
    assert "nothing to accept" in fitted.refusal("reference", "accept")
    fitted.configure(window={"size": 60})
    fitted.append(traffic("films", 90))
    fitted.run("run", "--once")
    assert "needs 100 distinct documents" in fitted.refusal("reference", "accept", "--now")
    assert not fitted.status().accepting

    fitted.append(traffic("films", 110, seed=8))
    fitted.run("run", "--once")
    assert fitted.status().incident_open
    assert "version 2 is in service" in fitted.run("reference", "accept", "--now").stdout
    status = fitted.status()
    assert (status.incident_open, status.accepting, status.job) == (False, False, None)
    assert (status.documents, status.open_window_documents) == (200, 20)


def test_an_acceptance_waits_for_enough_traffic_through_a_restart(fitted):
    def with_empty_texts(records):
        return [each for record in records for each in (Record(""), record)]

    fitted.append(with_empty_texts(traffic("films", 300)))
    fitted.run("run", "--once")
    assert "empty" in [change["name"] for change in fitted.status().window["form"]]
    assert "waits for 200 more documents" in fitted.run("reference", "accept").stdout
    assert (fitted.status().accepting, fitted.status().reference_version) == (True, 1)
    fitted.append(with_empty_texts(traffic("films", 300, seed=8)))
    fitted.run("run", "--once")
    assert [event["reference_version"] for event in fitted.events("window")] == [1] * 5 + [2]
    status = fitted.status()
    assert (status.accepting, status.incident_open, status.window["drift"]) == (False, False, False)
    assert status.window["form"] == []  # the empty texts are normal now too


def test_traffic_that_cannot_be_a_reference_is_refused_and_the_old_one_stays(fitted):
    fitted.append(traffic("films", 60) * 5)
    fitted.run("run", "--once")
    message = fitted.refusal("reference", "accept", "--now")
    assert "a reference needs 100 distinct documents, and there are 60" in message
    assert (fitted.status().reference_version, fitted.status().accepting) == (1, False)


def test_there_is_nothing_to_accept_before_a_fit(workspace):
    workspace.write_reviews()
    assert "no reference yet" in workspace.refusal("reference", "accept")
