"""Each guarantee's check fails on a history that breaks it."""

from dataclasses import replace

import pytest

from tests.chaos.checker import GUARANTEES, violations
from tests.chaos.faults import ACTIONS, TARGETS, schedule
from tests.chaos.history import History, Operation, Version, WatchSession

CREATED = Version("k", 10, ("a",))
APPENDED = Version("k", 12, ("a", "b"))
REPLACED = Version("k", 15, ("c",))
DELETED = Version("k", 16, None)


def done(verb, at, version=None, code=200, **fields):
    seen = (version,) if version else ()
    return Operation(verb, "k", at, ended=at + 0.5, code=code, seen=seen, **fields)


@pytest.fixture
def history():
    operations = [
        done("get", 0, code=404),
        done("create", 1, CREATED, token="a"),
        done("create", 2, code=409, token="x"),
        done("append", 3, code=0, token="b"),  # unanswered, and applied late
        done("get", 4, CREATED),
        done("list", 5, APPENDED, revision=13),
        done("replace", 6, code=409, token="y", precondition=10),
        done("replace", 7, REPLACED, token="c", precondition=12),
        done("append", 8, code=503, token="z"),  # never applied
        done("delete", 9, precondition=15),
        done("forbidden", 10, code=403),
    ]
    events = [
        ("ADDED", CREATED),
        ("MODIFIED", APPENDED),
        ("BOOKMARK", Version("", 14, None)),
        ("MODIFIED", REPLACED),
        ("DELETED", Version("k", 16, ("c",))),
    ]
    log = [CREATED, APPENDED, REPLACED, DELETED]
    return History(operations, [WatchSession(5, events, final=True)], log)


def test_a_sound_history_passes(history):
    assert violations(history) == {}


def adding(operation):
    return lambda history: history.operations.append(operation)


def events(*order):
    def change(history):
        watch = history.watches[0]
        watch.events = [watch.events[index] for index in order]

    return change


def refuse_an_applied_write(history):
    history.operations[3].code = 429


KEPT, ONCE, LINEAR, SNAPSHOT, WATCH, FORBIDDEN, BLAMED = GUARANTEES
BROKEN = {
    "lost write": (KEPT, adding(done("append", 7.6, Version("k", 14, ("c", "l")), token="l"))),
    "deleted twice": (KEPT, adding(done("delete", 9.1, precondition=15))),
    "applied twice": (ONCE, lambda h: h.log.insert(2, Version("k", 14, ("a", "b", "b")))),
    "refused yet applied": (ONCE, refuse_an_applied_write),
    "lost update": (ONCE, lambda h: h.log.insert(3, Version("k", 15, ("a", "z")))),
    "stale read": (LINEAR, adding(done("get", 8, APPENDED))),
    "read goes back": (LINEAR, adding(done("get", 5.6, CREATED))),
    "read from the future": (LINEAR, adding(done("get", 5, REPLACED))),
    "false not found": (LINEAR, adding(done("get", 5, code=404))),
    "stale list": (LINEAR, adding(done("list", 8, CREATED, revision=10))),
    "torn list": (SNAPSHOT, adding(replace(done("list", 5, APPENDED), revision=11))),
    "skipped event": (WATCH, events(0, 3, 4)),
    "repeated event": (WATCH, events(0, 1, 1, 3, 4)),
    "reordered events": (WATCH, events(1, 0, 3, 4)),
    "bookmark ahead of events": (WATCH, events(0, 2, 1, 3, 4)),
    "silent watch": (WATCH, events(0, 1)),
    "forbidden allowed": (FORBIDDEN, adding(done("forbidden", 3))),
    "outage blamed on the caller": (BLAMED, adding(done("get", 3, code=401))),
}


@pytest.mark.parametrize(("guarantee", "damage"), BROKEN.values(), ids=list(BROKEN))
def test_a_broken_history_fails(history, guarantee, damage):
    damage(history)
    assert guarantee in violations(history)


def test_a_schedule_repeats_and_reaches_every_part():
    faults = schedule(7, 40)
    assert faults == schedule(7, 40) != schedule(8, 40)
    assert len({(f.action, f.target) for f in faults}) == len(ACTIONS) * len(TARGETS) + 1
