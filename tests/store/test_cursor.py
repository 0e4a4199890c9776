"""Whatever NATS drops, repeats or reorders, a feed delivers each change once and in order."""

import random

import pytest

from kubestage.pb.watch_pb2 import Change, Changes
from kubestage_gateway.watch.cursor import Cursor


def message(previous, revisions):
    changes = [Change(revision=each, key="k") for each in revisions]
    return Changes(previous=previous, revision=revisions[-1], changes=changes)


@pytest.mark.parametrize("seed", range(20))
def test_every_change_is_delivered_once_in_order(seed):
    rng = random.Random(seed)
    revisions = sorted(rng.sample(range(2, 500), 60))
    cursor, delivered, delayed = Cursor(1), [], []

    def hear(changes):
        delivered.extend(change.revision for change in cursor.receive(changes))

    def repair(upto):
        if cursor.has_gap:
            hear(message(cursor.revision, [each for each in upto if each > cursor.revision]))

    for index, revision in enumerate(revisions):
        sent = message(revisions[index - 1] if index else 1, [revision])
        for _ in range(rng.choice([0, 1, 1, 2])):
            (delayed.append if rng.random() < 0.2 else hear)(sent)
        if delayed and rng.random() < 0.3:
            hear(delayed.pop(0))
        if rng.random() < 0.3:
            cursor.heartbeat(revision, revision)
        if rng.random() < 0.5:
            repair(revisions[: index + 1])
    for _ in range(2):
        cursor.heartbeat(600, revisions[-1])
    repair(revisions)
    assert delivered == revisions


def test_other_resources_revisions_are_no_gap():
    cursor = Cursor(10)
    cursor.heartbeat(50, last_change=7)
    assert [change.revision for change in cursor.receive(message(7, [90]))] == [90]
    assert not cursor.has_gap
