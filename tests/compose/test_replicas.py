"""Replicas come, go and break under load."""

import asyncio
import itertools
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from kubestage import STAGES
from tests.chaos.checker import violations
from tests.chaos.faults import Fault
from tests.chaos.run import run
from tests.compose.load import faultless_load
from tests.compose.rig import ACTIONS, ContainerRig, inject
from tests.harness.metrics import await_shared_work

pytestmark = pytest.mark.timeout(600)


def scale_all(project, count):
    project.scale(**dict.fromkeys(STAGES, count))


@pytest.fixture
def scaled_back(running):
    yield running
    scale_all(running, 1)


def await_sharing(project, stage):
    urls = [each.ready_url for each in project.containers(stage)]
    if stage != "gateway":
        return await_shared_work(urls)
    # The balancer deals out connections whatever they carry, so the proxied half must count too.
    return await_shared_work(urls, "apiserver_request_total")


async def test_every_stage_is_scaled_up_and_down_and_no_request_fails(scaled_back):
    def scale_up_and_down(project):
        scale_all(project, 3)
        with ThreadPoolExecutor(len(STAGES)) as pool:
            shares = pool.map(partial(await_sharing, project), STAGES)
            print(dict(zip(STAGES, shares, strict=True)))
        scale_all(project, 1)

    async with faultless_load(scaled_back):
        await asyncio.to_thread(scale_up_and_down, scaled_back)


def every_fault(seed):
    chance = random.Random(seed)
    pairs = [*itertools.product(ACTIONS, (*STAGES, "etcd", "nats")), ("kill", "balancer")]
    chance.shuffle(pairs)
    # These outlast the publisher's lease, a mirror's patience and the balancer's.
    long = {("pause", "registry"), ("disconnect", "gateway")}
    return [
        Fault(*pair, chance.randrange(2), 13 if pair in long else chance.uniform(0.3, 2))
        for pair in pairs
    ]


async def test_killed_paused_and_disconnected_containers_lose_nothing(scaled_back):
    scale_all(scaled_back, 2)
    history = await run(ContainerRig(scaled_back), every_fault(1), seed=1, inject=inject)
    assert violations(history) == {}
    assert any(each.in_doubt for each in history.operations), "no fault was felt"
    assert [each.name for each in scaled_back.containers() if each.restarts] == []
    print(f"{len(history.operations)} requests and {len(history.log)} changes checked")
