"""Strains: what the cluster must bear without failing one ordinary request.

Other faults may fail requests. So a strain begins only once the cluster has got over them, and
ends only once every request that met it has been answered.
"""

import asyncio
import random
import signal
import time
from collections import Counter
from contextlib import asynccontextmanager

import aiohttp

from kubestage.codec import to_protobuf
from tests.chaos.abandoning import abandon_writes
from tests.chaos.faults import victim_of
from tests.chaos.history import Spell
from tests.chaos.workload import client_session
from tests.harness import config_map, heavy

CALM_SECONDS = 2.0
# A slow answer is no failure: `make bench-isolation` measures waits.
PATIENCE = 30.0
STOPPED_SECONDS, RUNNING_SECONDS = 0.5, 0.1
HEAVY = (heavy.costly_rules, heavy.many_rules, heavy.large_yaml, heavy.many_large_gets)

_MAP = to_protobuf(config_map("bad", key="value"))
BAD_VALUES = (b"garbage", b"", b"k8s\0\xff\xff\xff", _MAP[:-9], b"{}", b"k8s:enc:aesgcm:v1:gone:x")
# No webhook configuration or policy: the requests that one could govern must fail.
SPOILED_IN_A_NAMESPACE = (
    *("pods", "podtemplates", "configmaps", "secrets", "serviceaccounts", "services/specs"),
    *("roles", "rolebindings", "resourcequotas", "limitranges"),
)
SPOILED_IN_THE_CLUSTER = (
    *("namespaces", "minions", "clusterroles", "clusterrolebindings", "flowschemas"),
    "apiextensions.k8s.io/customresourcedefinitions",
)


class Strains:
    def __init__(self, rig, workload, witness, seed):
        self._rig, self._workload, self._witness = rig, workload, witness
        self._history = workload.history
        self._random = random.Random(seed)
        self._elsewhere = f"{workload.namespace}-other"
        self._last_fault = time.monotonic()

    def note_a_fault(self):
        self._last_fault = time.monotonic()

    async def apply(self, fault):
        """Returns the name of the victim."""
        workload = self._workload
        with workload.patient(PATIENCE):
            namespace = {"metadata": {"name": self._elsewhere}}
            await workload.insist("POST", "/api/v1/namespaces", namespace, accept=(201, 409))
            await workload.grant("reader", "system:node:node-2")
            await self._calm()
            async with self._spell(fault.action) as spell:
                victim = await getattr(self, f"_{fault.action}")(fault, spell)
        await self._rig.ready()
        return victim or fault.target

    async def _calm(self):
        """Waits until nothing has gone wrong for a while, and nothing is about to."""
        async with asyncio.timeout(180):
            while True:
                await asyncio.sleep(max(0, self._last_trouble() + CALM_SECONDS - time.monotonic()))
                await self._all_answered()
                if time.monotonic() >= self._last_trouble() + CALM_SECONDS:
                    return

    def _last_trouble(self):
        failures = (each.ended for each in self._history.operations if each.failed)
        breaks = (each.broken_at for each in self._history.watches)
        return max(self._last_fault, *failures, *breaks)

    async def _all_answered(self):
        """Waits for the requests sent so far, and for the watches to show their writes."""
        waiting = [each for each in self._history.operations if not each.ended]
        while not all(each.ended for each in waiting):
            await asyncio.sleep(0.02)
        written = max(each.revision for each in self._history.operations if each.token)
        give_up = time.monotonic() + PATIENCE
        # A watch that stays behind is for the checker to report.
        while not self._workload.watches_have_reached(written) and time.monotonic() < give_up:
            await asyncio.sleep(0.02)

    @asynccontextmanager
    async def _spell(self, strain):
        term, is_over = await self._witness.term(), False
        spell = Spell(strain, time.monotonic())

        async def read_by_a_role():
            """The other clients are masters, for whom no role is looked up."""
            while not is_over:
                await self._workload.perform("list", "", user="node-2")
                await asyncio.sleep(0.1)

        async with asyncio.TaskGroup() as group:
            group.create_task(read_by_a_role())
            yield spell
            is_over = True
        await self._all_answered()
        spell.ended, spell.etcd_elected = time.monotonic(), await self._witness.term() != term
        self._history.spells.append(spell)

    async def _starve(self, fault, spell):
        name = await victim_of(self._rig, fault)
        process, until = self._rig.processes[name], time.monotonic() + fault.seconds
        while time.monotonic() < until:
            process.send_signal(signal.SIGSTOP)
            try:
                await asyncio.sleep(STOPPED_SECONDS)
            finally:
                process.send_signal(signal.SIGCONT)
            await asyncio.sleep(RUNNING_SECONDS)
        return name

    async def _spoil(self, fault, spell):
        keys = [f"/registry/{each}/{self._elsewhere}/bad" for each in SPOILED_IN_A_NAMESPACE]
        keys += [f"/registry/{each}/bad" for each in SPOILED_IN_THE_CLUSTER]
        for key in keys:
            await self._witness.put(key, self._random.choice(BAD_VALUES))
        await asyncio.sleep(fault.seconds)
        for key in keys:
            await self._witness.delete(key)

    async def _abandon(self, fault, spell):
        arguments = (self._workload, self._witness, self._elsewhere, self._random)
        self._history.audits.append(await abandon_writes(*arguments, fault.seconds))

    async def _heavy(self, fault, spell):
        requests = {each.__name__: each(self._elsewhere, fault.share) for each in HEAVY}
        for request in requests.values():
            await self._prepare(request)
        # With connections of their own, since a session has only so many.
        async with client_session(self._rig.pki) as session:
            answers = await asyncio.gather(*(self._send(session, r) for r in requests.values()))
        for name, codes in zip(requests, answers, strict=True):
            # A rule may be refused for its cost, which is known only once it has been run.
            if not codes.keys() & {200, 201, 422}:
                spell.mishaps.append(f"{name} was not served: {dict(codes)}")

    async def _prepare(self, request):
        for obj in request.needs:
            is_map = obj["kind"] == "ConfigMap"
            path = f"/api/v1/namespaces/{self._elsewhere}/configmaps" if is_map else heavy.CRDS
            await self._workload.insist("POST", path, obj, accept=(201, 409))
            if not is_map:
                await self._workload.insist("GET", request.path.partition("?")[0])

    async def _send(self, session, request):
        headers = {"Authorization": "Bearer admin-token", "Content-Type": request.content_type}
        body = request.body.encode() or None

        async def send():
            url = self._workload.url(request.path)
            try:
                async with session.request(
                    request.method, url, data=body, headers=headers
                ) as reply:
                    async for _ in reply.content.iter_any():
                        pass
                    return reply.status
            except (aiohttp.ClientError, TimeoutError):
                return 0

        return Counter(await asyncio.gather(*(send() for _ in range(request.at_once))))
