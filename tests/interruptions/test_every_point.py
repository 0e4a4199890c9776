"""Each write is interrupted at its first point, then at its second, and so on until it finishes."""

import itertools
from dataclasses import replace

import pytest

from tests.admission.hooks import HookServer
from tests.interruptions import invariants
from tests.interruptions.invariants import Aftermath, violations
from tests.interruptions.trial import INTERRUPTIONS, Trial
from tests.interruptions.webhooks import webhook
from tests.interruptions.writes import WRITES

# A retry is charged to a quota again.
AFTER_A_RETRY = set(invariants.INVARIANTS) - {invariants.quota_covers_what_is_stored}


@pytest.fixture(scope="module", autouse=True)
def _secrets_go_to_a_webhook(subject, tmp_path_factory):
    with subject.server.sandbox(), HookServer(tmp_path_factory.mktemp("hooks")) as hooks:
        subject.server.apply(webhook(hooks, "allow", "secrets"))
        yield


async def interrupt_everywhere(subject, write):
    """Returns the violations, by interruption and point."""
    before, beginning, found = await subject.state(), subject.revision, {}
    assert 200 <= await subject.send(write) < 300
    whole = await subject.state()
    for interruption in INTERRUPTIONS:
        for number in itertools.count(1):
            await subject.rewind(beginning)
            trial = Trial(interruption, number)
            code = await subject.attempt(write, trial)
            after = Aftermath(write, interruption, code, before, whole, await subject.state())
            wrong = violations(after)
            if not (wrong or after.is_whole) or before == whole:
                wrong = await retry(subject, after)
            if wrong:
                found[interruption, number] = wrong
            if not trial.has_struck:
                assert 200 <= code < 300
                assert number > 1 or (before == whole and "call" not in INTERRUPTIONS[interruption])
                break
    return found


async def retry(subject, after):
    if not 200 <= (code := await subject.send(after.write)) < 300:
        return {"a_retry_succeeds": [code]}
    return violations(replace(after, code=code, now=await subject.state()), AFTER_A_RETRY)


def seats_in_use(server):
    table = server.request("GET", "/debug/api_priority_and_fairness/dump_priority_levels")
    heading, *rows = ([cell.strip() for cell in line.split(",")] for line in table.splitlines())
    (level,) = (dict(zip(heading, row, strict=True)) for row in rows if row[0] == "global-default")
    return int(level["WaitingRequests"]) + int(level["ExecutingRequests"])


@pytest.mark.parametrize("write", WRITES.values(), ids=list(WRITES))
def test_an_interrupted_write_leaves_a_true_state(subject, write):
    with subject.server.sandbox():
        subject.arrange(write.given)
        assert subject.run(interrupt_everywhere(subject, write)) == {}
    if write.over_http:
        assert seats_in_use(subject.server) == 0
