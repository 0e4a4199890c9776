"""Two replicas of every stage and three of etcd and NATS, joined only through relays."""

import asyncio
import sys
import time
from contextlib import asynccontextmanager
from dataclasses import replace

from kubestage import STAGES
from kubestage.flags import stage_flags
from kubestage.local import peers
from kubestage.local.ports import LOOPBACK, free_address, free_port
from kubestage.local.processes import ProcessGroup, Service, log_tail
from kubestage.local.settings import SERVICE_RANGE, as_arguments
from kubestage.pki import ClusterPki
from tests.chaos.network import Network
from tests.harness import program
from tests.harness.server import token_file

REPLICAS = 2
MEMBERS = 3


class Rig:
    etcd_tls = None

    def __init__(self, directory, group):
        self.directory = directory
        self.network = Network()
        self.pki = ClusterPki(directory / "pki")
        self.services = {}
        self.processes = {}
        self._group = group

    def names(self, stage):
        return [name for name, service in self.services.items() if service.stage == stage]

    def gateways(self):
        return [f"https://{self.services[name].address}" for name in self.names("gateway")]

    def etcd_urls(self):
        return [f"http://{self.services[name].address}" for name in self.names("etcd")]

    def start(self, name):
        environment = {"OTEL_TRACES_EXPORTER": "none"}
        self.processes[name] = self._group.start(
            self.services[name].command, self._log(name), environment
        )

    async def exited(self, name):
        while self.processes[name].poll() is None:
            await asyncio.sleep(0.02)

    async def ready(self, names=None):
        deadline = time.monotonic() + 240
        for name in names or self.services:
            while not await asyncio.to_thread(self.services[name].is_ready):
                for other, process in self.processes.items():
                    assert process.poll() is None, f"{other} exited:\n{log_tail(self._log(other))}"
                assert time.monotonic() < deadline, f"{name} is not ready: see {self._log(name)}"
                await asyncio.sleep(0.1)

    async def publisher(self):
        """The registry that is sending events to NATS, once one is."""

        def traffic(name):
            return self.network.traffic(self.processes[name].pid, self.names("nats"))

        async with asyncio.timeout(120):
            while True:
                before = {name: traffic(name) for name in self.names("registry")}
                await asyncio.sleep(0.5)
                for name, earlier in before.items():
                    # More than a handshake or a ping.
                    if traffic(name) - earlier > 2000:
                        return name

    def _log(self, name):
        return self.directory / "logs" / f"{name}.log"

    async def boot(self):
        self.pki.ensure()
        (self.directory / "tokens.csv").write_text(token_file())
        wiring = {"etcd-servers": await self._plan_etcd(), "nats-servers": await self._plan_nats()}
        await self._launch()
        await self._plan_stages(wiring)
        await self._launch()

    async def _launch(self):
        for name in self.services.keys() - self.processes.keys():
            self.start(name)
        await self.ready()

    async def _relays(self, stage, addresses):
        return [await self.network.relay(f"{stage}-{n}", each) for n, each in enumerate(addresses)]

    def _add(self, service):
        self.services[service.name] = service

    async def _plan_etcd(self):
        clients, raft = ([free_address() for _ in range(MEMBERS)] for _ in range(2))
        advertised = await self._relays("etcd", raft)
        cluster = ",".join(f"etcd-{n}=http://{each}" for n, each in enumerate(advertised))
        for n, address in enumerate(clients):
            flags = {
                "name": f"etcd-{n}",
                "data-dir": self.directory / f"etcd-{n}",
                "listen-client-urls": f"http://{address}",
                "advertise-client-urls": f"http://{address}",
                "listen-peer-urls": f"http://{raft[n]}",
                "initial-advertise-peer-urls": f"http://{advertised[n]}",
                "initial-cluster": cluster,
            }
            command = [program("etcd"), *as_arguments(flags)]
            self._add(Service("etcd", n, command, address, f"http://{address}/health"))
        return ",".join(f"http://{each}" for each in await self._relays("etcd", clients))

    async def _plan_nats(self):
        program("nats-server")
        members, routes = (
            [peers.nats() for _ in range(MEMBERS)],
            [free_address() for _ in range(MEMBERS)],
        )
        advertised = await self._relays("nats", routes)
        for n, member in enumerate(members):
            flags = {
                "cluster_name": "chaos",
                "cluster": f"nats://{routes[n]}",
                "cluster_advertise": advertised[n],
                "routes": ",".join(
                    f"nats://{each}" for each in advertised if each != advertised[n]
                ),
                # Or clients would learn the members' own addresses, and go round the relays.
                "no_advertise": "true",
            }
            self._add(replace(member, replica=n, command=[*member.command, *as_arguments(flags)]))
        clients = await self._relays("nats", [member.address for member in members])
        return ",".join(f"nats://{each}" for each in clients)

    async def _plan_stages(self, wiring):
        rpc = {stage: [free_address() for _ in range(REPLICAS)] for stage in STAGES}
        peer_flags = [
            f"--peer={stage}={','.join(await self._relays(stage, rpc[stage]))}"
            for stage in STAGES[1:]
        ]
        shared = self.pki.flags() | wiring
        shared["token-auth-file"] = self.directory / "tokens.csv"
        shared |= {"authorization-mode": "RBAC", "bind-address": LOOPBACK}
        shared["service-cluster-ip-range"] = SERVICE_RANGE
        for stage, addresses in rpc.items():
            for n, address in enumerate(addresses):
                admin, port = free_address(), free_port()
                flags = shared | {
                    "rpc-address": address,
                    "admin-address": admin,
                    "stage-cert-dir": self.pki.stage_dir(stage),
                    "secure-port": port,
                }
                taken = {name: flags[name] for name in flags.keys() & stage_flags(stage).keys()}
                command = [sys.executable, "-m", "kubestage", "serve", stage]
                command += [*as_arguments(taken), *peer_flags]
                reached_at = f"{LOOPBACK}:{port}" if stage == "gateway" else address
                self._add(Service(stage, n, command, reached_at, f"http://{admin}/readyz"))


@asynccontextmanager
async def running_rig(directory):
    with ProcessGroup() as group:
        rig = Rig(directory, group)
        try:
            await rig.boot()
            yield rig
        finally:
            await rig.network.close()
