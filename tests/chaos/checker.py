"""Checks a history against each guarantee. A check yields one line for each violation."""

from bisect import bisect_right
from collections import Counter, defaultdict

from tests.chaos.history import WRITES, Version


def violations(history):
    found = {name: list(check(history)) for name, check in GUARANTEES.items()}
    return {name: lines for name, lines in found.items() if lines}


def acknowledged_writes_are_kept(history):
    results = {id(author): version for _, version, author in _changes(history)}
    for write in history.operations:
        if write.verb in WRITES and write.succeeded:
            result = results.get(id(write))
            if result is None or (write.verb != "delete" and write.seen != (result,)):
                yield f"etcd never held {write}"


def writes_apply_at_most_once(history):
    changes = list(_changes(history))
    counts = Counter(id(author) for _, _, author in changes)
    for before, version, author in changes:
        if author is None or not (author.succeeded or author.in_doubt):
            yield f"{version} comes from no write, or from a refused one: {author}"
        elif counts[id(author)] > 1:
            yield f"{author} was applied {counts[id(author)]} times, once as {version}"
        elif not _is_effect(author, before, version):
            yield f"{author} cannot turn {before} into {version}"


def keys_are_linearizable(history):
    """Revisions give the order of writes, which leaves each operation to be placed in it."""
    timelines = _timelines(history)
    authors = {version: author for _, version, author in _changes(history)}
    for key, versions in timelines.items():
        operations = [
            each
            for each in history.operations
            if (each.key == key or each.verb == "list")
            and (each.succeeded or each.code in (404, 409))
            and each.verb != "forbidden"
        ]
        yield from _place(operations, versions, authors)


def lists_are_snapshots(history):
    timelines = _timelines(history).values()
    for listing in history.operations:
        if listing.verb == "list" and listing.succeeded:
            states = (_at(versions, listing.revision) for versions in timelines)
            if set(listing.seen) != {state for state in states if state.tokens is not None}:
                yield f"not the state at its revision: {listing}"


def watches_are_whole_and_ordered(history):
    expected = [_event(before, version) for before, version, _ in _changes(history)]
    revisions = [version.revision for version in history.log]
    for watch in history.watches:
        position = bisect_right(revisions, watch.since)
        for kind, version in watch.events:
            due = expected[position] if position < len(expected) else None
            if kind == "BOOKMARK":
                if bisect_right(revisions, version.revision) == position:
                    continue
            elif (kind, version) == due:
                position += 1
                continue
            yield f"the watch from {watch.since} gave {kind} {version} where {due} was due"
            break
        else:
            if watch.final and position < len(expected):
                yield f"the watch from {watch.since} stayed open without {expected[position]}"


def nothing_forbidden_is_allowed(history):
    for each in history.operations:
        if each.verb == "forbidden" and each.succeeded:
            yield f"allowed: {each}"


def no_valid_request_is_blamed(history):
    """An outage is a 5xx or a 429. A client would believe any other refusal, and not retry."""
    for each in history.operations:
        if each.verb != "forbidden" and 400 <= each.code < 500:
            possible = (429,) if each.verb == "list" else (404, 409, 429)
            if each.code not in possible:
                yield f"refused: {each}"


def heavy_requests_fail_no_other(history):
    return _harm_done(history, "heavy")


def a_starved_replica_fails_no_request_and_ends_no_watch(history):
    return _harm_done(history, "starve")


def bad_stored_values_fail_no_other_request(history):
    return _harm_done(history, "spoil")


def abandoned_writes_fail_no_other(history):
    return _harm_done(history, "abandon")


def abandoned_writes_leave_nothing_behind(history):
    for audit in history.audits:
        yield from (f"{each} is taken, and no Service has it" for each in audit.leaked)
        released = audit.after.held - audit.after.recorded
        yield from (f"{each} is free, and a Service has it" for each in released)
        yield from (f"a retry was refused: {each}" for each in audit.refused_retries)


def abandoned_services_are_stored_at_most_once(history):
    """`writes_apply_at_most_once` covers the abandoned writes of the keys."""
    for audit in history.audits:
        for token, count in Counter(audit.after.tokens).items():
            if count > 1:
                yield f"the create {token} made {count} Services"


GUARANTEES = {
    check.__name__: check
    for check in (
        acknowledged_writes_are_kept,
        writes_apply_at_most_once,
        keys_are_linearizable,
        lists_are_snapshots,
        watches_are_whole_and_ordered,
        nothing_forbidden_is_allowed,
        no_valid_request_is_blamed,
        heavy_requests_fail_no_other,
        a_starved_replica_fails_no_request_and_ends_no_watch,
        bad_stored_values_fail_no_other_request,
        abandoned_writes_fail_no_other,
        abandoned_writes_leave_nothing_behind,
        abandoned_services_are_stored_at_most_once,
    )
}


def _harm_done(history, strain):
    """Only what lies wholly within a spell: other faults come before and after it."""
    for spell in history.spells:
        if spell.strain != strain or spell.etcd_elected:
            continue
        yield from spell.mishaps
        for each in history.operations:
            if each.failed and spell.started <= each.started <= each.ended <= spell.ended:
                yield f"failed: {each}"
        for watch in history.watches:
            if spell.started <= watch.broken_at <= spell.ended:
                yield f"the watch from {watch.since} ended at {watch.broken_at}"


def _changes(history):
    """Each change in etcd: the state before, the state after, and the write behind it."""
    by_token = {each.token: each for each in history.operations if each.token}
    deletes = {}
    # Several may aim at one revision. Prefer one that was acknowledged, then the earliest.
    for each in sorted(history.operations, key=lambda op: (not op.succeeded, op.started)):
        if each.verb == "delete" and (each.succeeded or each.in_doubt):
            deletes.setdefault((each.key, each.precondition), each)
    latest = {}
    for version in history.log:
        before = latest.get(version.key, Version(version.key, 0, None))
        latest[version.key] = version
        if version.tokens is None:
            yield before, version, deletes.get((version.key, before.revision))
        else:
            yield before, version, by_token.get(version.tokens[-1])


def _is_effect(write, before, after):
    if write.key != after.key:
        return False
    match write.verb:
        case "create":
            return before.tokens is None and after.tokens == (write.token,)
        case "append":
            return before.tokens is not None and after.tokens == (*before.tokens, write.token)
        case "replace":
            return before.revision == write.precondition and after.tokens == (write.token,)
    return before.revision == write.precondition


def _timelines(history):
    timelines = defaultdict(list)
    keys = {each.key for each in history.operations if each.verb in (*WRITES, "get")}
    for version in (*(Version(key, 0, None) for key in sorted(keys)), *history.log):
        timelines[version.key].append(version)
    return timelines


def _at(versions, revision):
    return versions[bisect_right(versions, revision, key=lambda each: each.revision) - 1]


def _event(before, version):
    if version.tokens is None:
        return "DELETED", Version(version.key, version.revision, before.tokens)
    return "ADDED" if before.tokens is None else "MODIFIED", version


def _place(operations, versions, authors):
    """Sweep through time, giving each operation the earliest version that explains its answer.

    `floor` is the newest version that a finished operation has met: nothing that starts later
    may be placed before it. `ceiling` is the newest whose write has been sent.
    """
    sent = [authors[each].started if authors.get(each) else 0.0 for each in versions]
    moments = [(each.started, False, index) for index, each in enumerate(operations)]
    moments += [(each.ended, True, index) for index, each in enumerate(operations)]
    floor, ceiling, floors = 0, 0, {}
    for now, is_end, index in sorted(moments):
        operation = operations[index]
        if not is_end:
            floors[index] = floor + (operation.verb in WRITES and operation.succeeded)
            continue
        while ceiling + 1 < len(versions) and sent[ceiling + 1] <= now:
            ceiling += 1
        window = range(floors[index], ceiling + 1)
        position = next((n for n in window if _explains(versions[n], operation, authors)), None)
        if position is None:
            current = versions[window.start : window.stop]
            yield f"{operation} fits none of the versions current while it ran: {current}"
        else:
            floor = max(floor, position)


def _explains(version, operation, authors):
    exists = version.tokens is not None
    if operation.verb == "list":
        listed = next((each for each in operation.seen if each.key == version.key), None)
        return version == listed if listed else not exists
    if operation.succeeded and operation.verb == "delete":
        return authors.get(version) is operation
    if operation.succeeded:
        return version == operation.seen[0]
    if operation.code == 404:
        return not exists and operation.verb != "create"
    if operation.verb == "create":
        return exists
    return exists and operation.precondition not in (0, version.revision)
