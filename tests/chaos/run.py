"""One chaos run: a workload, a witness, and faults one after another."""

import asyncio
from contextlib import asynccontextmanager

from tests.chaos.faults import STRAINS, inject
from tests.chaos.strains import Strains
from tests.chaos.witness import Witness
from tests.chaos.workload import Workload, client_session

# Writes that must be acknowledged after each fault, so that a cluster that is down cannot pass.
PROGRESS = 10


class ResendingWorkload(Workload):
    """A planted fault: some appends are sent twice, as by a stage that retries a write."""

    async def request(self, operation, send):
        if operation.verb == "append" and self._random.random() < 0.3:
            await super().request(operation, send)
        return await super().request(operation, send)


@asynccontextmanager
async def observed(rig, seed, kind=Workload):
    """A running workload and its witness. On leaving, `workload.history` is complete."""
    async with client_session(rig.pki) as session, asyncio.TaskGroup() as group:
        workload = kind(session, rig.gateways, seed)
        prefix = f"/registry/podtemplates/{workload.namespace}/"
        witness = Witness(session, rig, prefix, workload.history.log)
        await witness.begin()
        following = group.create_task(witness.follow())
        async with workload.running():
            await make_progress(workload)
            yield workload, witness
        async with asyncio.timeout(60):
            while witness.revision < workload.last_revision:
                await asyncio.sleep(0.05)
        following.cancel()


async def make_progress(workload, writes=PROGRESS):
    try:
        async with asyncio.timeout(120):
            await workload.progress(writes)
    except TimeoutError:
        raise AssertionError(f"writes have stopped: {workload.history.operations[-10:]}") from None


async def run(rig, faults, seed, kind=Workload, report=print, inject=inject):
    async with observed(rig, seed, kind) as (workload, witness):
        strains = Strains(rig, workload, witness, seed)
        for number, fault in enumerate(faults, 1):
            if (fault.action, fault.target) in STRAINS:
                victim = await strains.apply(fault)
            else:
                victim = await inject(rig, witness, fault)
                strains.note_a_fault()
            await make_progress(workload)
            role = " (the publisher)" if fault.target == "publisher" else ""
            report(f"{number}/{len(faults)}: {fault.action} {victim}{role}")
    return workload.history
