"""Each guarantee's check fails on a history that breaks it."""

from dataclasses import replace

import pytest

from tests.chaos.checker import GUARANTEES, violations
from tests.chaos.faults import ACTIONS, ROUND, STRAINS, TARGETS, schedule
from tests.chaos.history import Allocations, Audit, History, Operation, Spell, Version, WatchSession

CREATED = Version("k", 10, ("a",))
APPENDED = Version("k", 12, ("a", "b"))
REPLACED = Version("k", 15, ("c",))
DELETED = Version("k", 16, None)

SPELLS = {"heavy": 20, "starve": 30, "spoil": 40, "abandon": 50}
ADDRESS, PORT, LEFT_BY_A_KILL = ("10.96.0.9", "default", "web"), (30009,), (30010,)
SOUND = Allocations(frozenset({ADDRESS, PORT}), frozenset({ADDRESS, PORT, LEFT_BY_A_KILL}), ("a",))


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
    spells = [Spell(strain, start, start + 5) for strain, start in SPELLS.items()]
    audits = [Audit(Allocations(recorded=frozenset({LEFT_BY_A_KILL})), SOUND)]
    return History(operations, [WatchSession(5, events, final=True)], log, spells, audits)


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


def audited(**fields):
    return lambda history: setattr(history.audits[0], "after", replace(SOUND, **fields))


def breaking_a_watch(at):
    return lambda history: history.watches.append(WatchSession(16, broken_at=at))


KEPT, ONCE, LINEAR, SNAPSHOT, WATCH, FORBIDDEN, BLAMED, *_OF_STRAINS = GUARANTEES
HEAVY, STARVED, SPOILED, DISTURBED, LEFT, TWICE = _OF_STRAINS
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
    "503 beside a heavy request": (HEAVY, adding(done("get", 21, code=503))),
    "429 beside a heavy request": (HEAVY, adding(done("list", 21, code=429))),
    "heavy request not served": (HEAVY, lambda h: h.spells[0].mishaps.append("404")),
    "no answer while starved": (STARVED, adding(done("append", 31, code=0, token="s"))),
    "watch ended while starved": (STARVED, breaking_a_watch(31)),
    "503 for a role beside a bad value": (SPOILED, adding(done("forbidden", 41, code=503))),
    "504 beside an abandoned write": (DISTURBED, adding(done("get", 51, code=504))),
    "address kept": (LEFT, audited(held=frozenset({PORT}))),
    "port kept": (LEFT, audited(held=frozenset({ADDRESS}))),
    "port released in use": (LEFT, audited(recorded=frozenset({ADDRESS}))),
    "retry refused": (LEFT, lambda h: h.audits[0].refused_retries.append("422")),
    "service stored twice": (TWICE, audited(tokens=("a", "b", "a"))),
}


def fail_during_an_election(history):
    history.spells[0].etcd_elected = True
    history.operations.append(done("get", 21, code=503))


EXCUSED = {
    "sent under the fault before": adding(done("get", 19.8, code=503)),
    "failed by the fault after": adding(done("get", 24.8, code=0)),
    "abandoned": adding(done("append", 51, code=0, token="s", abandoned=True)),
    "watch ended between strains": breaking_a_watch(27),
    "etcd held an election": fail_during_an_election,
}


@pytest.mark.parametrize("change", EXCUSED.values(), ids=list(EXCUSED))
def test_a_strain_is_not_blamed_for_another_cause(history, change):
    change(history)
    assert violations(history) == {}


@pytest.mark.parametrize(("guarantee", "damage"), BROKEN.values(), ids=list(BROKEN))
def test_a_broken_history_fails(history, guarantee, damage):
    damage(history)
    assert guarantee in violations(history)


def test_a_schedule_repeats_and_reaches_every_part():
    faults = schedule(7, len(ROUND))
    assert faults == schedule(7, len(ROUND)) != schedule(8, len(ROUND))
    pairs = {(fault.action, fault.target) for fault in faults}
    assert len(pairs) == len(ACTIONS) * len(TARGETS) + 1 + len(STRAINS)
    assert {fault.action for fault in schedule(7, 20, ["kill", "spoil"])} == {"kill", "spoil"}
