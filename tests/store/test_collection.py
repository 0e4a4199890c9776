"""A collection shows any revision that it still has the changes after."""

import random

import pytest

from kubestage.api.errors import ApiError
from kubestage_registry.storage.collection import Collection
from kubestage_registry.storage.entry import Entry

KEYS = [f"{namespace}/{name}" for namespace in ("a", "a-b", "a0", "b") for name in "xyz"]


@pytest.mark.parametrize("seed", range(5))
def test_a_snapshot_is_what_was_there_at_its_revision(seed):
    rng, collection, states = random.Random(seed), Collection("pods", 1), {1: {}}
    for revision in range(2, 80):
        key, state = rng.choice(KEYS), dict(states[revision - 1])
        state[key] = Entry(key, b"", revision) if rng.random() < 0.7 else None
        collection.put(key, state[key], revision)
        states[revision] = state
    for revision, state in states.items():
        prefix, start = rng.choice(["", "a/", "b/"]), rng.choice(["", *KEYS])
        keys = sorted(
            key for key in state if state[key] and key.startswith(prefix) and key >= start
        )
        assert collection.snapshot(prefix, start, revision) == [state[key] for key in keys]


def test_history_is_bounded_and_what_it_has_lost_is_gone_not_skipped():
    collection, megabyte = Collection("configmaps", 1), bytes(1 << 20)
    for revision in range(2, 200):
        collection.put("a/x", Entry("a/x", megabyte, revision), revision)
    kept = [change.revision for change in collection.changes_since(collection.floor)]
    assert kept == list(range(collection.floor + 1, 200))
    assert 10 < len(kept) < 60
    with pytest.raises(ApiError, match="too old resource version"):
        collection.changes_since(collection.floor - 1)
