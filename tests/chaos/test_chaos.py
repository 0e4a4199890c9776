"""A short chaos run. `make chaos` is the long one."""

import asyncio

import pytest
import pytest_asyncio

from tests.chaos.checker import violations
from tests.chaos.faults import PUBLISHER, Fault
from tests.chaos.rig import running_rig
from tests.chaos.run import ResendingWorkload, make_progress, observed, run

pytestmark = pytest.mark.asyncio(loop_scope="module")

FAULTS = [
    Fault("kill", PUBLISHER),
    Fault("cut", "etcd", seconds=1.5),
    Fault("pause", "authz"),
    Fault("compact", "etcd"),
    Fault("cut", "gateway", reset=True),
    Fault("restart", "admission"),
    Fault("kill", "nats"),
    Fault("starve", "registry"),
    Fault("spoil", "values", seconds=0.5),
    Fault("abandon", "writes"),
    Fault("heavy", "requests", share=0.1),
]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def rig(tmp_path_factory):
    async with running_rig(tmp_path_factory.mktemp("chaos")) as rig:
        yield rig


@pytest.mark.long
async def test_faults_lose_nothing(rig):
    history = await run(rig, FAULTS, seed=1)
    assert violations(history) == {}
    assert {each.verb for each in history.operations if each.succeeded} >= {"append", "list"}
    assert [spell.strain for spell in history.spells] == ["starve", "spoil", "abandon", "heavy"]


async def test_a_planted_fault_is_caught(rig):
    async with observed(rig, 2, ResendingWorkload) as (workload, _):
        await make_progress(workload, 60)
    assert "writes_apply_at_most_once" in violations(workload.history)


async def test_without_nats_requests_go_on_rights_end_and_watches_catch_up(rig):
    async with observed(rig, seed=3) as (workload, _):

        async def node_gets(code):
            async with asyncio.timeout(60):
                while (await workload.send("GET", workload.path, user="node-1"))[0] != code:
                    await asyncio.sleep(0.05)

        binding = await workload.grant("granted", "system:node:node-1")
        await node_gets(200)
        for name in rig.names("nats"):
            rig.processes[name].kill()
        await make_progress(workload, 40)
        await workload.insist("DELETE", binding)
        await node_gets(403)
    assert violations(workload.history) == {}
    assert [each for each in workload.history.operations if each.code >= 500] == []
