"""All that runs for a test server, apart from the test: the stages, controllers and nodes."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from cryptography.hazmat.primitives.asymmetric import ec

from kubestage import admission
from kubestage.contracts.rewind import IN_MEMORY
from kubestage.flags import FlagError
from kubestage.local import LocalError, peers, programs
from kubestage.local.embedding import taken_by_any_stage
from kubestage.local.ports import LOOPBACK, free_port
from kubestage.local.processes import ProcessGroup, log_tail
from kubestage.local.settings import SERVICE_RANGE, GivenFlags
from kubestage.pki import ClusterPki, Identity, kubeconfig
from kubestage.pki.authority import private_pem
from kubestage.pki.directory import CONTROLLERS
from kubestage.pki.files import replace_file
from kubestage.simulation.pods import Rule
from kubestage.testing.faults import Faults
from kubestage.testing.thread import StageThread

if TYPE_CHECKING:
    from kubestage.simulation.fleet import Fleet

_START_SECONDS = 60.0
_QUIET_SECONDS = 0.2
_MOST_REWINDS = 25


class Host:
    def __init__(
        self, folder: Path, flags: Sequence[str], controllers: str, faults: Faults
    ) -> None:
        self._folder, self._has_kube_controllers = folder, controllers == "kube"
        if missing := [n for n in CONTROLLERS if controllers == "kube" and not programs.find(n)]:
            raise LocalError(programs.how_to_install(missing[0]))
        self._pki, port = make_keys(folder), free_port()
        self.url = f"https://{LOOPBACK}:{port}"
        self.argv = command_line(flags, self._pki, port, controllers == "builtin")
        self._fleet: tuple[int, Fleet, asyncio.Task[None]] | None = None
        with ExitStack() as stack:
            self.stages = StageThread(self.argv, faults)
            stack.callback(self.stages.stop)
            stack.callback(self.simulate, 0, ())
            if self._has_kube_controllers:
                self._start_controllers(stack.enter_context(ProcessGroup()))
            self._closing = stack.pop_all()

    def close(self) -> None:
        self._closing.close()

    def issue(self, identity: Identity, stem: Path) -> None:
        """Here, where the clock is the server's."""
        self._pki.authority("cluster").issue(identity).write(stem)

    def use_plugins(self, plugins: Sequence[admission.Plugin]) -> None:
        self.stages.use_plugins(plugins)

    def rewind(self, revision: int = 0) -> int:
        """Undoes the writes after a revision, if one is given, and returns the current one."""
        reached = self.stages.rewind(revision)
        # A controller may be acting on what it saw a moment ago.
        for _ in range(_MOST_REWINDS if revision and self._has_kube_controllers else 0):
            time.sleep(_QUIET_SECONDS)
            if self.stages.rewind() == reached:
                break
            reached = self.stages.rewind(revision)
        return reached

    def simulate(self, count: int, rules: Sequence[Rule]) -> None:
        if count or self._fleet:
            self.stages.call(self._simulate(count, rules))

    async def _simulate(self, count: int, rules: Sequence[Rule]) -> None:
        # Most tests have no nodes, and are spared these imports.
        from kubestage.simulation.fleet import Fleet

        if self._fleet and self._fleet[0] != count:
            self._fleet[2].cancel()
            await asyncio.wait([self._fleet[2]])
            self._fleet = None
        if count and not self._fleet:
            fleet = Fleet(self.url, self._pki, count, not self._has_kube_controllers)
            self._fleet = count, fleet, asyncio.create_task(fleet.run())
        if self._fleet:
            self._fleet[1].use(rules)
            await asyncio.wait_for(self._fleet[1].is_ready.wait(), _START_SECONDS)

    def _start_controllers(self, group: ProcessGroup) -> None:
        file, admin = self._folder / "controllers.kubeconfig", self._pki.pair("admin/client")
        file.write_bytes(kubeconfig(self.url, self._pki.cluster_ca.read_bytes(), admin))
        # A sandbox would undo the accounts and the leases that they make as they go.
        own = {"kube-controller-manager": ["--use-service-account-credentials=false"]}
        started = []
        for name in CONTROLLERS:
            service, log = peers.controller(name, file, self._pki), self._folder / f"{name}.log"
            command = [*service.command, "--leader-elect=false", *own.get(name, ())]
            started.append((service, log, group.start(command, log)))
        give_up = time.monotonic() + _START_SECONDS
        for service, log, process in started:
            while not service.is_ready():
                if process.poll() is not None or time.monotonic() > give_up:
                    raise LocalError(f"{service.stage} did not start:\n{log_tail(log)}")
                time.sleep(0.05)


def make_keys(folder: Path) -> ClusterPki:
    pki = ClusterPki(folder / "pki")
    # An RSA key would take a tenth of a second to find.
    key = ec.generate_private_key(ec.SECP256R1())
    replace_file(pki.service_account_key, private_pem(key), private=True)
    pki.ensure()
    return pki


def command_line(
    flags: Sequence[str], pki: ClusterPki, port: int, builtin_controllers: bool = True
) -> list[str]:
    fixed = {
        "sqlite-file": IN_MEMORY,
        # A sandbox needs the history.
        "etcd-compaction-interval": "0",
        "bind-address": LOOPBACK,
        "secure-port": str(port),
    }
    defaults = {
        **pki.flags(),
        "advertise-address": LOOPBACK,
        "authorization-mode": "Node,RBAC",
        "service-cluster-ip-range": SERVICE_RANGE,
        "allow-privileged": "true",
        "builtin-controllers": str(builtin_controllers).lower(),
    }
    given = GivenFlags(flags, environment={})
    for name in (*fixed, "etcd-servers", "tls-cert-file", "client-ca-file"):
        if given.get(name) is not None:
            raise FlagError(f"--{name} cannot be given to a test server, which chooses it")
    chosen = fixed | given.missing_from(defaults) | given.restricting_nodes()
    return [*taken_by_any_stage(chosen), *flags]
