"""Random applies, updates and patches give the reference's objects, owners and conflicts.

APPLY_SEEDS sets how many sequences of each kind are played.
"""

import os
from itertools import pairwise

import pytest

from tests.harness import Get, eventually
from tests.patching.sequences import GROUP, WIDGETS, sequence

SEEDS = range(int(os.environ.get("APPLY_SEEDS", "8")))
# In these, an apply empties a map that a manager of the other version owns.
EMPTIED_MAPS = (9, 19)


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


def without_revisions(transcript):
    """Takes them out of the replies, and returns them."""
    return [each["body"]["metadata"].pop("resourceVersion", None) for each in transcript]


def check_agreement(steps, kubestage, reference):
    """The replies agree, and so does what is stored after each.

    The reference's revision also moves when a write only reorders its managed fields, as one
    does if a second has ticked over. Ours must move exactly when its object changes.
    """
    read = Get(steps[0].obj)
    with_reads = [each for step in steps for each in (step, read)]
    ours, theirs = kubestage.play(with_reads), reference.play(with_reads)
    revisions = without_revisions(ours)
    without_revisions(theirs)
    assert ours == theirs
    moved = [before != after for before, after in pairwise(revisions[1::2])]
    assert moved == [before != after for before, after in pairwise(theirs[1::2])]
    for answered, stored in zip(revisions[::2], revisions[1::2], strict=True):
        assert answered in (None, stored)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["deployment", "autoscaler"])
def test_built_in_kinds(kind, seed, kubestage, reference):
    check_agreement(sequence(kind, seed), kubestage, reference)


@pytest.mark.parametrize("seed", sorted({*SEEDS, *EMPTIED_MAPS}))
def test_custom_resources(seed, widgets, kubestage, reference):
    check_agreement(sequence("widget", seed), kubestage, reference)
