"""Clients that keep their connections, through the balancer. None of their requests may fail."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager, contextmanager
from functools import partial

from kubestage.local.ports import LOOPBACK, free_port
from kubestage.local.processes import ProcessGroup, answers_ok
from tests.chaos.checker import violations
from tests.chaos.run import observed
from tests.chaos.workload import Workload, client_session
from tests.compose.engine import PROJECT
from tests.compose.rig import ContainerRig
from tests.harness import eventually, manifest, program

_CLIENTS = 12
"""Of each protocol."""


@contextmanager
def go_clients(server):
    """URLs of `kubectl proxy`, each of which is one HTTP/2 connection made by client-go."""
    ports, environment = [free_port() for _ in range(_CLIENTS)], server.client_environment("admin")
    with ProcessGroup() as group:
        for port in ports:
            command = [program("kubectl"), "proxy", f"--port={port}"]
            group.start(command, server.directory / "proxies.log", environment)
        urls = [f"http://{LOOPBACK}:{port}" for port in ports]
        eventually(lambda: all(answers_ok(f"{url}/version") for url in urls))
        yield urls


def proxied_path(project):
    """A path that aggregator-proxy serves: Jaeger's container passes for a node."""
    (jaeger,) = project.containers("jaeger")
    address = {"type": "InternalIP", "address": jaeger.addresses[f"{PROJECT}_default"]}
    project.server.request("DELETE", "/api/v1/nodes/jaeger")
    project.server.create(manifest("v1", "Node", "jaeger", status={"addresses": [address]}))
    return "/api/v1/nodes/jaeger:16686/proxy/api/services"


async def _keep_getting(server, path, answers):
    async with client_session(server.pki) as session:
        client = Workload(session, lambda: [server.url], seed=1, patience=60)
        while True:
            code, body = await client.send("GET", path)
            answers[code if code == 200 else f"{code}: {body}"] += 1
            await asyncio.sleep(0.3)


def faultless_load(project):
    return faultless(project.server, partial(ContainerRig, project), proxied_path(project))


@asynccontextmanager
async def faultless(server, make_rig, path, etcd_restarts=False):
    """Writers and watchers over HTTP/2, whose history is checked, and readers over HTTP/1.1.

    A member of etcd that stops loses the writes that it has in hand, one for each client at most.
    """
    answers = Counter()
    with go_clients(server) as urls:
        rig = make_rig(urls)
        async with (
            observed(rig, 1, partial(Workload, patience=60)) as (workload, _),
            asyncio.TaskGroup() as group,
        ):
            readers = [group.create_task(_keep_getting(server, path, answers)) for _ in urls]
            yield
            for reader in readers:
                reader.cancel()
    operations = workload.history.operations
    failed = [op for op in operations if op.in_doubt or op.code == 429]
    lost = [op for op in failed if etcd_restarts and "etcd failed during the write" in op.message]
    assert failed == lost and len(lost) <= 3 * _CLIENTS, failed
    assert list(answers) == [200], answers
    assert violations(workload.history) == {}
    events = sum(len(watch.events) for watch in workload.history.watches)
    print(f"{len(operations) + answers[200]} requests and {events} events; {len(lost)} failed")
