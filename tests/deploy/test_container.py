"""What can be checked of the image and the compose file without a Docker engine."""

import json
import os
import re
from pathlib import Path

from tests.services import ROOT, run

COMPOSE = ROOT / "deploy/compose/compose.yaml"


def test_the_compose_file_is_valid_private_and_has_no_default_password():
    command = "docker-compose", "--file", COMPOSE, "config", "--format=json"
    assert (
        "choose a password" in run(*command, check=False, env=os.environ | {"DRIFTWARDEN_TOKEN": ""}).stderr
    )
    services = json.loads(run(*command, env=os.environ | {"DRIFTWARDEN_TOKEN": "x"}).stdout)["services"]
    assert set(services) == {"kafka", "producer", "driftwarden", "prometheus", "grafana"}
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", ())} == {"127.0.0.1"}
    volumes = [volume for each in services.values() for volume in each["volumes"]]
    assert all(Path(volume["source"]).exists() for volume in volumes if volume["type"] == "bind")


def test_the_image_gets_what_it_copies_and_runs_as_the_charts_user():
    dockerfile = (ROOT / "deploy/Dockerfile").read_text()
    copied = {name for line in re.findall(r"^COPY ([^-].*) \S+$", dockerfile, re.M) for name in line.split()}
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M))
    assert all((ROOT / name).exists() for name in copied)
    user = re.search(r"^USER ([1-9]\d+):", dockerfile, re.M)[1]
    assert f"runAsUser: {user}" in (ROOT / "deploy/kubernetes/driftwarden/values.yaml").read_text()
