"""Writes what follows from prometheus/rules.yaml and docs/runbook.md: python -m deploy.generate"""

import re
from pathlib import Path

import yaml

from deploy.grafana import dashboards

DEPLOY = Path(__file__).parent
HEADER = "# Written by `python -m deploy.generate` from deploy/prometheus/rules.yaml.\n"
DATA_SOURCE = "driftwarden-prometheus"
ANY_DAEMON = 'job=~".*driftwarden.*"'


def rules():
    return yaml.safe_load((DEPLOY / "prometheus/rules.yaml").read_text("utf-8"))["groups"][0]["rules"]


def runbook():
    """Each alert's entry. Its links to other pages would lead nowhere in Grafana, so they become names."""
    text = (DEPLOY.parent / "docs/runbook.md").read_text("utf-8")
    text = re.sub(r"\[([^]]+)\]\((\w+\.md)[^)]*\)", r"\1 (docs/\2)", text)
    return {name: body.strip() for name, body in re.findall(r"^### (\w+)\n(.*?)(?=^#|\Z)", text, re.M | re.S)}


def files():
    entries = runbook()
    group = {"name": "driftwarden", "folder": "driftwarden", "interval": "30s"}
    group["rules"] = [_for_grafana(rule, list(entries).index(rule["alert"]) + 1) for rule in rules()]
    grafana = DEPLOY / "grafana/provisioning"
    return {
        grafana / "alerting/driftwarden.yaml": _yaml({"apiVersion": 1, "groups": [group]}),
        grafana / "dashboards/driftwarden/overview.json": dashboards.overview(),
        grafana / "dashboards/driftwarden/runbook.json": dashboards.runbook(entries),
        DEPLOY / "kubernetes/driftwarden/files/rules.yaml": _yaml(list(map(_for_the_chart, rules()))),
    }


def _for_grafana(rule, entry):
    """As in Prometheus, it fires for each series that the query returns, even one whose value is 0."""
    annotations = {
        key: text.replace("$value", "$values.A.Value") for key, text in rule["annotations"].items()
    }
    annotations["runbook_url"] = f"{{{{ externalURL }}}}d/{dashboards.RUNBOOK}?viewPanel={entry}"
    query = {"expr": rule["expr"], "instant": True, "range": False}
    condition = {"type": "math", "expression": "is_number($A) || is_inf($A) || is_nan($A)"}
    return {
        "uid": rule["alert"],
        "title": rule["alert"],
        "condition": "B",
        "data": [
            {"refId": name, "datasourceUid": source, "relativeTimeRange": {"from": span, "to": 0}}
            | {"model": model | {"refId": name}}
            for name, source, span, model in (("A", DATA_SOURCE, 600, query), ("B", "__expr__", 0, condition))
        ],
        "for": rule.get("for", "0s"),
        "noDataState": "OK",
        # A Prometheus that is down leaves nobody watching. That should page once, not for every rule.
        "execErrState": "Alerting" if rule["alert"] == "DriftwardenDown" else "KeepLast",
        "labels": rule["labels"],
        "annotations": annotations,
    }


def _for_the_chart(rule):
    """The chart puts its own release in place of SELECTOR."""
    return rule | {"expr": dashboards.selecting(rule["expr"].replace(ANY_DAEMON, "SELECTOR"), "SELECTOR")}


def _yaml(value):
    return HEADER + yaml.safe_dump(value, sort_keys=False, default_flow_style=None, width=1000)


if __name__ == "__main__":
    for path, content in files().items():
        path.write_text(content, "utf-8")
