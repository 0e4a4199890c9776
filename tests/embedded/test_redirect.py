"""The `kubeconfig` fixture, for a developer who has a cluster of their own."""

import json
import os
import subprocess
import sys

import pytest

from kubestage.testing import ApiServer
from tests.harness import program

# Another project's tests. Each client makes a ConfigMap, and the test's server must then have it.
THEIR_TESTS = """
import os, subprocess
import kopf, kr8s, pytest
from kopf.testing import KopfRunner
from kubernetes import client, config
from kubernetes.aio import client as aio_client, config as aio_config

config.load_kube_config()
MADE_AT_IMPORT = client.CoreV1Api()
KR8S_AT_IMPORT = kr8s.api()
MAPS = "/api/v1/namespaces/default/configmaps"
MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "mark"}}


@pytest.fixture
def lands(kube, kubeconfig):
    yield
    assert kube.wait(lambda: kube.find(f"{MAPS}/mark"), timeout=10)


@pytest.mark.parametrize("load", [config.load_kube_config, config.load_config, lambda: None])
def test_official(lands, load):
    load()
    client.CoreV1Api().create_namespaced_config_map("default", MAP)


def test_official_client_from_config(lands):
    client.CoreV1Api(config.new_client_from_config()).create_namespaced_config_map("default", MAP)


def test_official_made_at_import(lands):
    MADE_AT_IMPORT.create_namespaced_config_map("default", MAP)


def test_it_is_not_in_a_cluster(kubeconfig):
    with pytest.raises(config.ConfigException, match="host/port is not set"):
        config.load_incluster_config()


@pytest.mark.asyncio
async def test_official_asyncio(lands):
    await aio_config.load_kube_config()
    async with aio_client.ApiClient() as api:
        await aio_client.CoreV1Api(api).create_namespaced_config_map("default", MAP)


def test_kr8s(lands):
    kr8s.objects.ConfigMap(MAP).create()


def test_kopf(kube, kubeconfig):
    registry, seen = kopf.get_default_registry(), []
    kopf.on.event("configmaps", registry=registry)(lambda name, **_: seen.append(name))
    kube.apply(MAP)
    with KopfRunner(["run", "--standalone", "--namespace=default"], registry=registry):
        kube.wait(lambda: "mark" in seen, timeout=20)


def test_kubectl(lands):
    subprocess.run([os.environ["KUBECTL"], "create", "configmap", "mark"], check=True)


def test_helm(lands):
    subprocess.run([os.environ["HELM"], "install", "mark", "chart"], check=True)


def test_any_other_client_is_stopped(kubeconfig):
    import http.client

    with pytest.raises(RuntimeError, match="one of your own clusters"):
        http.client.HTTPSConnection(os.environ["OWN_CLUSTER"]).connect()


def test_all_is_as_before_without_the_fixture():
    assert os.environ["OWN_CLUSTER"] in MADE_AT_IMPORT.api_client.configuration.host
    assert config.KUBE_CONFIG_DEFAULT_LOCATION == os.environ.get("KUBECONFIG", "~/.kube/config")
    assert "KUBERNETES_SERVICE_HOST" in os.environ
    client.CoreV1Api().list_namespace()
"""


@pytest.fixture
def decoy():
    with ApiServer() as server:
        yield server


def developers_environment(decoy, home):
    (home / ".kube").mkdir()
    (home / ".kube/config").write_bytes(decoy.kubeconfig.read_bytes())
    preference = {
        "command": "create configmap",
        "options": [{"name": "server", "default": decoy.url}],
    }
    preferences = {"apiVersion": "kubectl.config.k8s.io/v1beta1", "kind": "Preference"}
    (home / ".kube/kuberc").write_text(json.dumps(preferences | {"defaults": [preference]}))
    address = decoy.url.removeprefix("https://")
    host, port = address.split(":")
    return {name: value for name, value in os.environ.items() if name != "KUBECONFIG"} | {
        "HOME": str(home),
        "KUBERNETES_SERVICE_HOST": host,
        "KUBERNETES_SERVICE_PORT": port,
        "HELM_KUBEAPISERVER": decoy.url,
        "HELM_NAMESPACE": "kube-public",
        "OWN_CLUSTER": address,
        "KUBECTL": str(program("kubectl")),
        "HELM": str(program("helm")),
    }


def test_every_client_lands_on_the_tests_server(decoy, tmp_path):
    (tmp_path / "test_theirs.py").write_text(THEIR_TESTS)
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: mark, version: 1.0.0}")
    (tmp_path / "chart/templates/map.yaml").write_text(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: mark\n"
    )
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-pno:cacheprovider", "--tb=short", "test_theirs.py"],
        cwd=tmp_path,
        env=developers_environment(decoy, tmp_path),
        capture_output=True,
        text=True,
    )
    assert decoy.find("/api/v1/configmaps?fieldSelector=metadata.name=mark")["items"] == []
    assert run.returncode == 0, run.stdout + run.stderr
