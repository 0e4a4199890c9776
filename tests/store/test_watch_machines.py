"""What a gateway's watchers are sent, decided with no server and no event loop."""

import json
import random

import pytest

from kubestage.api.errors import ApiError, expired, internal, unavailable
from kubestage.codec import JSON
from kubestage.contracts.registry import UNKNOWN_HISTORY
from kubestage.pb.watch_pb2 import Change, Form, Frames, WatchPlan
from kubestage_gateway.watch.audience import BACKLOG_CHANGES, CHANGES_AT_ONCE, Audience
from kubestage_gateway.watch.state import BACKLOG_BYTES, JOINED_BYTES, WatcherState

PLAIN = Form(version="v1", media_type=JSON)
TABLE = Form(version="v1", media_type=JSON, shape="Table")
START = 10


def body(revision):
    return json.dumps({"metadata": {"resourceVersion": str(revision)}}).encode()


def frame(revision):
    return b'{"type":"ADDED","object":%b}\n' % body(revision)


def change(revision, before=None, after=(), name="a", **more):
    """`before` and `after` are labels, or None where there is no object."""
    fields = {"metadata.name": name, "metadata.namespace": "n"}
    sides = {"before": before, "after": after}
    sides = {k: json.dumps([dict(v), fields]).encode() for k, v in sides.items() if v is not None}
    carried = {"key": f"n/{name}", "object": body(revision), "api_version": "v1"}
    return Change(revision=revision, **sides | carried | more)


def replaying(form=PLAIN, **plan):
    usual = {"revision": START, "bookmarks": True, "blank_object": b'{"metadata":{}}'}
    return WatcherState(WatchPlan(form=form, **usual | plan))


def live(watcher=None, replayed=START):
    watcher = watcher or replaying()
    watcher.replay(Frames(revision=replayed))
    watcher.go_live()
    return watcher


def join(audience, **plan):
    audience.add(watcher := live(replaying(audience.form, **plan)))
    return watcher


def taken(watcher, bookmark_at=None):
    """Each event's type, with its revision or its code."""
    events = map(json.loads, watcher.take(bookmark_at).splitlines())
    pairs = ((each["type"], each["object"]) for each in events)
    return [
        (kind, obj.get("code") or int(obj["metadata"]["resourceVersion"])) for kind, obj in pairs
    ]


def work(audience, *changes):
    """Takes one batch through, and gives what the registry was asked for."""
    if changes:
        audience.offer(changes, changes[-1].revision)
    wanted = audience.begin()
    audience.deliver(body(each.revision) for each in wanted)
    audience.settle()
    return wanted


@pytest.fixture
def audience():
    return Audience(PLAIN, START)


def test_what_the_replay_brought_is_not_sent_again():
    watcher = replaying()
    for revision in (11, 13):
        watcher.push(revision, frame(revision))
    assert watcher.replay(Frames(data=b"listed")) == b"listed"
    assert not watcher.due
    live(watcher, replayed=12)
    assert taken(watcher) == [("ADDED", 13)]
    watcher.push(12, frame(12))
    assert taken(watcher) == []


@pytest.mark.parametrize(("progress", "marked"), [(9, START), (15, 15)])
def test_a_bookmark_never_goes_back_before_the_replay(progress, marked):
    assert taken(live(), bookmark_at=progress) == [("BOOKMARK", marked)]


@pytest.mark.parametrize(("bookmarks", "last"), [(True, [("BOOKMARK", 12)]), (False, [])])
def test_a_finished_watch_is_marked_where_it_stopped_listening(bookmarks, last):
    watcher = live(replaying(bookmarks=bookmarks))
    watcher.push(11, frame(11))
    watcher.finish(12)
    watcher.push(13, frame(13))
    watcher.finish(13)
    assert taken(watcher, bookmark_at=13) == [("ADDED", 11), *last]


def test_a_watch_that_may_have_missed_an_event_gets_no_bookmark():
    aborted, finished_first = live(), live()
    finished_first.finish(12)
    for watcher in (aborted, finished_first):
        watcher.abort(internal("a bug"))
        watcher.abort(expired("later"))
        watcher.finish(13)
    assert taken(aborted, bookmark_at=13) == [("ERROR", 500)]
    assert taken(finished_first, bookmark_at=13) == []


def test_nothing_but_the_error_follows_a_failed_replay():
    watcher = replaying()
    watcher.push(11, frame(11))
    watcher.finish(11)
    watcher.replay_failed(ApiError(503, UNKNOWN_HISTORY, "restored"))
    assert taken(watcher) == [("ERROR", 410)]


@pytest.mark.parametrize("start", [replaying, live])
def test_a_watcher_that_falls_behind_is_ended_with_nothing_held(start):
    watcher, half = start(), bytes(BACKLOG_BYTES // 2)
    watcher.push(11, half)
    watcher.push(12, half)
    assert not watcher.ending
    watcher.push(13, b"x")
    if start is replaying:
        live(watcher)
    assert watcher.ending
    assert taken(watcher) == []


def test_what_was_sent_is_not_counted_as_behind():
    watcher, most = live(), bytes(BACKLOG_BYTES - 1)
    for revision in (11, 12):
        watcher.push(revision, most)
        watcher.sent()
    assert not watcher.ending


def test_an_object_enters_and_leaves_a_selector(audience):
    red, everything = join(audience, label_selector="c=red"), join(audience)
    other = join(audience, field_selector="metadata.name=b")
    steps = [None, {}, {"c": "red"}, {"c": "red"}, {}, None]
    wanted = work(audience, *(change(11 + i, *steps[i : i + 2]) for i in range(5)))
    assert taken(red) == [("ADDED", 12), ("MODIFIED", 13), ("DELETED", 14)]
    assert [kind for kind, _ in taken(everything)] == ["ADDED", *["MODIFIED"] * 3, "DELETED"]
    assert taken(other) == []
    assert [(each.revision, each.before) for each in wanted] == [(14, True), (15, True)]


def test_an_object_is_fetched_once_for_all_and_not_for_nobody(audience):
    watchers = [join(audience, label_selector=each) for each in ("c", "c", "c=red")]
    secret = {"object": b"", "api_version": ""}
    wanted = work(audience, change(11, after={"c": "red"}, **secret), change(12, **secret))
    assert [each.revision for each in wanted] == [11]
    assert [taken(each) for each in watchers] == [[("ADDED", 11)]] * 3


def test_only_a_table_s_first_event_has_columns():
    audience = Audience(TABLE, START)
    join(audience)
    assert [each.with_columns for each in work(audience, change(11), change(12))] == [True, False]
    audience.add(listed := replaying(TABLE))
    listed.replay(Frames(data=b"a table with columns"))
    assert [each.with_columns for each in work(audience, change(13))] == [False]


def test_progress_waits_for_a_fetch(audience):
    audience.offer([], 11)
    assert audience.revision == 11
    audience.offer([change(12)], 12)
    audience.begin()
    audience.offer([], 20, "identity")
    audience.deliver([])
    assert (audience.revision, audience.identity) == (11, "identity")
    audience.settle()
    assert audience.revision == 20


def test_progress_stops_short_of_a_revision_that_is_partly_delivered(audience):
    audience.offer([change(11)] * (CHANGES_AT_ONCE + 1), 11)
    work(audience)
    assert audience.revision == START
    work(audience)
    assert audience.revision == 11


@pytest.mark.parametrize(
    ("refusal", "told"),
    [
        (unavailable("no registry"), []),
        (ApiError(503, UNKNOWN_HISTORY, "restored"), [("ERROR", 410)]),
        (internal("unreadable"), [("ERROR", 500)]),
    ],
)
def test_a_refused_fetch_ends_those_who_needed_it(audience, refusal, told):
    concerned, other = join(audience), join(audience, field_selector="metadata.name=b")
    audience.offer([change(11, before={}, after=None)], 11)
    audience.begin()
    audience.refuse(refusal)
    assert audience.take_ended() == [concerned]
    assert (taken(concerned), other.ending, audience.take_ended()) == (told, None, [])


def test_a_redefinition_ends_the_watches_that_began_before_it(audience):
    earlier, later = join(audience), join(audience, revision=12)
    work(audience, change(11), Change(revision=12))
    assert (audience.take_ended(), later.ending) == ([earlier], None)
    assert taken(earlier) == [("ADDED", 11)]


def test_an_unreadable_object_ends_the_watches_that_cannot_judge_it(audience):
    undecided = join(audience, label_selector="c=red")
    join(audience, label_selector="c=red", field_selector="metadata.name=b")
    join(audience)
    work(audience, change(11, unreadable=True))
    assert audience.take_ended() == [undecided]


def test_an_audience_that_falls_behind_ends_everyone(audience):
    watcher = join(audience)
    audience.offer([change(11)] * (BACKLOG_CHANGES + 1), 11)
    assert (audience.take_ended(), len(audience.backlog), taken(watcher)) == ([watcher], 0, [])


def test_an_audiences_backlog_is_bounded_in_bytes(audience):
    watcher, large = join(audience), change(11, object=bytes(BACKLOG_BYTES // 64))
    for _ in range(3):
        audience.offer([large] * 32, 11)
        while audience.backlog:
            work(audience)
            watcher.sent()
    assert not watcher.ending
    audience.offer([large] * 64, 11)
    assert (audience.take_ended(), len(audience.backlog)) == ([watcher], 0)


def test_a_batch_is_delivered_as_its_objects_are_fetched(audience):
    watcher = join(audience)
    audience.offer([change(revision, api_version="") for revision in (11, 13, 15)], 15)
    audience.begin()
    audience.deliver([body(11), body(13)])
    assert taken(watcher, audience.revision) == [("ADDED", 11), ("ADDED", 13), ("BOOKMARK", 14)]
    audience.deliver([body(15)])
    assert taken(watcher) == [("ADDED", 15)]


def test_a_backlog_leaves_in_pieces_and_its_ending_comes_last():
    watcher, large = live(), frame(11) * JOINED_BYTES
    watcher.push(11, large)
    watcher.push(12, frame(12))
    watcher.finish(20)
    assert watcher.take() is large
    assert watcher.backlog_bytes == len(frame(12))
    assert taken(watcher) == [("ADDED", 12), ("BOOKMARK", 20)]


def test_an_audience_is_empty_once_all_have_left(audience):
    first, second = join(audience), join(audience)
    audience.remove(first)
    work(audience, change(11))
    assert (taken(first), taken(second)) == ([], [("ADDED", 11)])
    audience.remove(second)
    assert not audience


@pytest.mark.parametrize("seed", range(50))
def test_in_any_order_no_event_is_skipped_repeated_or_overtaken(audience, seed):
    chance, watcher, seen = random.Random(seed), replaying(), []
    audience.add(watcher)
    replayed, latest, changed, wanted, is_live = START + chance.randrange(5), START, [], None, False
    for _ in range(200):
        step = chance.choice(["change", "heartbeat", "work", "work", "client"])
        if step in ("change", "heartbeat"):
            latest += 1
            changes = [change(latest, api_version="")] if step == "change" else []
            changed += [each.revision for each in changes if each.revision > replayed]
            audience.offer(changes, latest)
        elif step == "work" and wanted is not None:
            audience.deliver(body(each.revision) for each in wanted)
            audience.settle()
            wanted = None
        elif step == "work" and audience.backlog:
            wanted = audience.begin()
        elif step == "client" and not is_live:
            is_live = bool(live(watcher, replayed))
        elif step == "client":
            *events, (_, marked) = taken(watcher, bookmark_at=audience.revision)
            seen += [revision for _, revision in events]
            assert seen == [each for each in changed if each <= marked]
    assert seen
