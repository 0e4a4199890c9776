"""pytest fixtures for a real API server. See docs/testing.md.

pytest loads this on every run, so the server is imported only when a test asks for it.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from kubestage.testing import ApiServer, LocalWebhooks, Nodes


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("kubestage_flags", "kube-apiserver flags for the test server", "args")
    parser.addini("kubestage_manifests", "files and folders to load into it once", "paths")
    parser.addini(
        "kubestage_controllers",
        "builtin, or kube for kube-controller-manager and kube-scheduler",
        default="builtin",
    )
    parser.addini("kubestage_in_process", "run it on a thread of the test's process", "bool")


@pytest.fixture(scope="session")
def kube_server(pytestconfig: pytest.Config) -> Iterator["ApiServer"]:
    """The session's API server. What a wider fixture puts here stays for later tests."""
    from kubestage.testing import ApiServer

    options = {
        key: pytestconfig.getini(f"kubestage_{key}") for key in ("controllers", "in_process")
    }
    with ApiServer(*pytestconfig.getini("kubestage_flags"), **options) as server:
        server.load(*pytestconfig.getini("kubestage_manifests"))
        yield server


@pytest.fixture
def kube(kube_server: "ApiServer") -> Iterator["ApiServer"]:
    """The API server. Whatever the test does to it is undone afterwards."""
    with kube_server.sandbox():
        yield kube_server


@pytest.fixture
def kubeconfig(kube: "ApiServer", monkeypatch: pytest.MonkeyPatch) -> Path:
    """An administrator's kubeconfig, which every usual client follows during the test."""
    from kubestage.testing import redirect_clients

    redirect_clients(kube, monkeypatch)
    return kube.kubeconfig


@pytest.fixture
def kube_namespace(kube: "ApiServer") -> str:
    """The name of a fresh namespace."""
    return kube.namespace()


@pytest.fixture
def kube_nodes(kube: "ApiServer") -> "Nodes":
    """A simulated node, on which pods become ready though nothing runs."""
    return kube.nodes()


@pytest.fixture
def kube_webhooks(kube: "ApiServer") -> "LocalWebhooks":
    """An address and a certificate for webhooks that the test serves."""
    return kube.webhooks()
