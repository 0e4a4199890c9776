"""docker-compose.yml, read by Compose itself. `tests/compose` runs it."""

import json
import subprocess

import pytest

from kubestage import STAGES
from tests.deploy.sandbox import ROOT
from tests.harness import program


@pytest.fixture(scope="module")
def services():
    command = [program("docker-compose"), "--profile=controllers", "config", "--format=json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))["services"]


def test_a_container_is_given_only_its_own_keys(services):
    for name, service in services.items():
        volumes = [each for each in service.get("volumes", ()) if each["type"] == "volume"]
        keys = [each for each in volumes if each["source"] != "etcd-data"]
        if name not in ("certs", "renewer", "balancer", "jaeger"):
            assert [(each["source"], each["read_only"]) for each in keys] == [
                (f"{name}-keys", True)
            ]


def test_nothing_stops_a_stage_from_being_scaled(services):
    for stage in STAGES:
        assert not {"ports", "container_name", "hostname"} & services[stage].keys()


def test_only_the_registry_can_reach_etcd(services):
    networks = {name: service.get("networks", {}).keys() for name, service in services.items()}
    assert {name for name in services if networks[name] & networks["etcd"]} == {"etcd", "registry"}


def test_every_image_can_be_named_and_is_built_at_most_once(services):
    assert [name for name, service in services.items() if "build" in service] == ["certs"]
    text = (ROOT / "docker-compose.yml").read_text()
    assert [line for line in text.splitlines() if " image: " in line and "${" not in line] == []


def test_no_health_check_needs_a_newer_engine(services):
    assert not any("start_interval" in each.get("healthcheck", {}) for each in services.values())


def test_the_node_holds_no_key_of_the_cluster():
    command = [program("docker-compose"), "--profile=node", "config", "--format=json"]
    node = json.loads(subprocess.check_output(command, cwd=ROOT))["services"]["node"]
    assert not [each for each in node["volumes"] if each["source"].endswith("-keys")]


def test_nodes_are_restricted(services):
    assert "--enable-admission-plugins=NodeRestriction" in services["admission"]["command"]
