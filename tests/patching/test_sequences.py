"""Random applies, updates and patches give the reference's objects, owners and conflicts.

APPLY_SEEDS sets how many sequences of each kind are played.
"""

import os

import pytest

from tests.harness import eventually
from tests.patching.sequences import GROUP, WIDGETS, sequence

SEEDS = range(int(os.environ.get("APPLY_SEEDS", "8")))


@pytest.fixture(scope="module")
def widgets(kubestage, reference):
    for server in (kubestage, reference):
        server.create(WIDGETS)
        for version in ("v1", "v2"):
            path = f"/apis/{GROUP}/{version}/widgets"
            eventually(lambda server=server, path=path: server.request("GET", path).code == 200)
    yield
    for server in (kubestage, reference):
        for widget in server.request("GET", f"/apis/{GROUP}/v1/widgets").ok()["items"]:
            release = {"metadata": {"finalizers": None}}
            merge = "application/merge-patch+json"
            server.request("PATCH", server.path(widget), release, content_type=merge).ok()
        server.request("DELETE", server.path(WIDGETS)).ok()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["deployment", "autoscaler"])
def test_built_in_kinds(kind, seed, kubestage, reference):
    steps = sequence(kind, seed)
    assert kubestage.play(steps) == reference.play(steps)


@pytest.mark.parametrize("seed", SEEDS)
def test_custom_resources(seed, widgets, kubestage, reference):
    steps = sequence("widget", seed)
    assert kubestage.play(steps) == reference.play(steps)
