"""Clients that give up on their writes at random moments, and an audit of what these left."""

import asyncio
import itertools
import time
from contextlib import asynccontextmanager

from kubestage.local.ports import LOOPBACK
from tests.chaos.history import WRITES, Allocations, Audit
from tests.chaos.workload import KEYS
from tests.interruptions.allocations import held_by, recorded_in
from tests.interruptions.webhooks import SLOW, webhook_at
from tests.interruptions.writes import service

CLIENTS = 3
# Less than the minute before which no repair loop frees anything.
SETTLING_SECONDS = 30.0
# About as long as a write takes.
_MEAN_PATIENCE = 0.04
_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


async def abandon_writes(workload, witness, namespace, chance, seconds):
    path, before = f"/api/v1/namespaces/{namespace}/services", await _allocations(witness)
    audit, until = Audit(before, before), time.monotonic() + seconds
    # The lowest addresses and ports are given out last.
    slots = ((f"10.96.0.{n}", 30000 + n) for n in range(10, 80))
    taken = {each[0] for each in before.recorded}
    free = (slot for slot in slots if taken.isdisjoint(slot))
    clients = [_Client(workload, path, chance, *next(free)) for _ in range(CLIENTS)]
    async with _silent_webhook(workload):
        refusals = await asyncio.gather(*(each.run(until) for each in clients))
    audit.refused_retries = list(filter(None, refusals))
    give_up = time.monotonic() + SETTLING_SECONDS
    audit.after = await _allocations(witness)
    while audit.leaked and time.monotonic() < give_up:
        await asyncio.sleep(0.1)
        audit.after = await _allocations(witness)
    await workload.insist("DELETE", path)
    return audit


class _Client:
    def __init__(self, workload, path, chance, address, port):
        self._workload, self._path, self._random = workload, path, chance
        self._name = f"port-{port}"
        self._spec = {"type": "NodePort", "clusterIP": address, "node_port": port}

    async def run(self, until):
        """Returns the answer to a retry that kept being refused, if there was one."""
        own = f"{self._path}/{self._name}"
        for labels in itertools.cycle((SLOW, {})):
            await self._abandon(
                "POST", self._path, service(self._name, {"labels": labels}, **self._spec)
            )
            if refusal := await self._retry():
                return refusal
            await self._abandon("PATCH", own, {"spec": {"type": "ClusterIP"}})
            await self._abandon("DELETE", own)
            token = {"token": f"{self._name}-{time.monotonic_ns()}"}
            metadata = {"generateName": "made-", "annotations": token}
            await self._abandon("POST", self._path, service("", metadata, type="NodePort"))
            verb, key = self._random.choice(WRITES), self._random.choice(KEYS)
            await self._workload.perform(verb, key, patience=self._patience() / 2)
            if time.monotonic() > until:
                break
        return None

    def _patience(self):
        return 0.002 + self._random.expovariate(1 / _MEAN_PATIENCE)

    async def _abandon(self, method, path, body=None):
        """Hangs up, or has the server time the request out."""
        options = {"content_type": "application/merge-patch+json"} if method == "PATCH" else {}
        if self._random.random() < 0.5:
            options["patience"] = self._patience()
        else:
            path += f"?timeout={self._patience():.3f}s"
        await self._workload.send(method, path, body, **options)

    async def _retry(self):
        """Until the Service exists, whichever try made it."""
        give_up, send = time.monotonic() + SETTLING_SECONDS, self._workload.send
        while True:
            code, answer = await send("POST", self._path, service(self._name, **self._spec))
            if code == 201 or (await send("GET", f"{self._path}/{self._name}"))[0] == 200:
                return None
            if time.monotonic() > give_up:
                return f"{code} {answer}"
            await asyncio.sleep(0.05)


@asynccontextmanager
async def _silent_webhook(workload):
    """Holds up each Service that is labelled as slow."""

    async def listen(reader, writer):
        try:
            await reader.read()
        except OSError:
            pass
        finally:
            writer.close()

    server = await asyncio.start_server(listen, LOOPBACK, 0)
    client = {"url": f"https://{LOOPBACK}:{server.sockets[0].getsockname()[1]}"}
    hook = webhook_at(client, "services", objectSelector={"matchLabels": SLOW})
    try:
        await workload.insist("POST", _WEBHOOKS, hook, accept=(201, 409))
        yield
        await workload.insist("DELETE", f"{_WEBHOOKS}/hook", accept=(200, 404))
    finally:
        server.close()


async def _allocations(witness):
    prefixes = (f"/registry/{each}/" for each in ("services/specs", "ipaddresses", "ranges"))
    services, records, bitmaps = await witness.objects(*prefixes)
    tokens = (each["metadata"].get("annotations", {}).get("token") for each in services)
    return Allocations(
        held_by(services), recorded_in(records, bitmaps), tuple(filter(None, tokens))
    )
