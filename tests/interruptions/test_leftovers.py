"""What a write that did not happen leaves to other writes."""

import asyncio
from dataclasses import replace

import pytest

from kubestage.testing import ApiError
from tests.admission.hooks import HookServer
from tests.harness import Create, Get, Patch, config_map, manifest
from tests.interruptions import invariants
from tests.interruptions.invariants import Aftermath, violations
from tests.interruptions.subject import running_subject
from tests.interruptions.webhooks import SLOW, webhook
from tests.interruptions.writes import FIXED, ONE_TO_SPARE, PODS, RUNNING, SERVICES, Write

ALLOCATIONS = (invariants.nothing_stays_allocated, invariants.nothing_owned_is_released)
HELD_UP = Write("POST", SERVICES, FIXED | {"metadata": {"name": "web", "labels": SLOW}})


@pytest.fixture
def hooks(tmp_path):
    with HookServer(tmp_path) as hooks:
        yield hooks


def slow_down_services(subject, hooks):
    subject.server.apply(webhook(hooks, "hang", "services", objectSelector={"matchLabels": SLOW}))
    # This returns once every mirror has the configuration.
    with subject.server.sandbox():
        pass


async def in_the_webhook(subject, hooks, write):
    calls, sending = len(hooks.calls), asyncio.create_task(subject.send(write))
    while len(hooks.calls) == calls:
        assert not sending.done()
        await asyncio.sleep(0.002)
    return sending


def allocation_faults(state):
    return violations(Aftermath(None, "", 0, state, state, state), ALLOCATIONS)


def test_a_write_releases_nothing_that_has_gone_to_another_meanwhile(subject, hooks):
    async def scenario():
        label = Write("PATCH", f"{SERVICES}/web", {"metadata": {"labels": SLOW}})
        outdated = await in_the_webhook(subject, hooks, label)
        assert await subject.send(Write("DELETE", f"{SERVICES}/web")) == 200
        successor = await in_the_webhook(subject, hooks, HELD_UP)
        outdated.cancel()
        await subject.until_idle(outdated)
        hooks.released.set()
        assert await successor == 201
        return await subject.state()

    with subject.server.sandbox():
        subject.arrange([FIXED])
        slow_down_services(subject, hooks)
        assert allocation_faults(subject.run(scenario())) == {}


@pytest.mark.parametrize("address", ["10.96.0.9", "10.96.0.10"], ids=["address", "port"])
@pytest.mark.parametrize(("first_is_stored", "code"), [(True, 422), (False, 201)])
def test_a_write_waits_for_one_that_has_what_it_wants(
    subject, hooks, address, first_is_stored, code
):
    async def scenario():
        first = await in_the_webhook(subject, hooks, HELD_UP)
        rival = FIXED | {
            "metadata": {"name": "rival"},
            "spec": FIXED["spec"] | {"clusterIP": address},
        }
        second = asyncio.create_task(subject.send(replace(HELD_UP, body=rival)))
        await asyncio.wait([second], timeout=0.1)
        hooks.released.set() if first_is_stored else first.cancel()
        assert await second == code
        await subject.until_idle(first)
        return await subject.state()

    with subject.server.sandbox():
        slow_down_services(subject, hooks)
        assert allocation_faults(subject.run(scenario())) == {}


def test_a_registry_that_stops_first_releases_what_it_took(hooks):
    async def scenario():
        (abandoned := await in_the_webhook(subject, hooks, HELD_UP)).cancel()
        await asyncio.wait([abandoned])
        return await subject.stop_the_registry()

    with running_subject() as subject:
        slow_down_services(subject, hooks)
        assert allocation_faults(subject.run(scenario())) == {}


def test_an_eviction_whose_precondition_fails_spends_no_budget(subject):
    options = {"preconditions": {"uid": "other"}}
    eviction = manifest("policy/v1", "Eviction", "web", deleteOptions=options)
    with subject.server.sandbox() as server:
        subject.arrange([RUNNING, ONE_TO_SPARE])
        with pytest.raises(ApiError, match="precondition"):
            server.request("POST", f"{PODS}/web/eviction", eviction)
        assert server.find(server.path(ONE_TO_SPARE))["status"]["disruptionsAllowed"] == 1


def test_a_charge_for_what_is_not_stored_stays_until_the_next_count(kubestage, reference):
    status = {"hard": {"configmaps": "1"}, "used": {"configmaps": "0"}}
    quota = manifest("v1", "ResourceQuota", "limits", spec={"hard": status["hard"]})
    steps = [
        Create(config_map("taken"), setup=True),
        Create(quota, setup=True),
        Patch(quota, {"status": status}, subresource="status", setup=True),
        # Each try finds the name taken, once it has been charged.
        Create(config_map("taken"), until=lambda reply: reply.code == 403),
        Get(quota, only=lambda obj: obj["status"]["used"]),
    ]
    assert kubestage.play(steps) == reference.play(steps)
