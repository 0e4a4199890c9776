"""The project as the chaos workload and its witness see it, and the faults of a container."""

import asyncio
import ssl
import time

from kubestage import STAGES
from kubestage.pki.authority import pair_files
from tests.compose.engine import PROJECT


class ContainerRig:
    def __init__(self, project, urls=None):
        self.project = project
        self.pki = project.server.pki
        self.etcd_tls = ssl.create_default_context(cafile=self.pki.root / "etcd/ca.crt")
        self.etcd_tls.check_hostname = False  # It is reached by its address.
        self.etcd_tls.load_cert_chain(*pair_files(self.pki.root / "etcd/tls"))
        self._urls = urls or [project.server.url]
        self._find_etcd()

    def gateways(self):
        return self._urls

    def etcd_urls(self):
        return [self._etcd]

    def _find_etcd(self):
        (etcd,) = self.project.containers("etcd")
        self._etcd = f"https://{etcd.addresses[f'{PROJECT}_store']}:2379"

    def break_and_mend(self, fault):
        containers = self.project.containers(fault.target)
        victim = containers[fault.replica % len(containers)]
        breaking, mending = _COMMANDS[fault.action](victim)
        for command in breaking:
            self.project.engine.docker(*command, victim.id)
        time.sleep(fault.seconds)
        for command in mending:
            self.project.engine.docker(*command, victim.id)
        self._find_etcd()
        self.project.await_ready(*STAGES)
        return victim.name


def _disconnection(victim):
    alias = f"--alias={victim.service}"
    return (
        [("network", "disconnect", network) for network in victim.addresses],
        [("network", "connect", alias, network) for network in victim.addresses],
    )


_COMMANDS = {
    "kill": lambda _: ([("kill",)], [("start",)]),
    "pause": lambda _: ([("pause",)], [("unpause",)]),
    "disconnect": _disconnection,
}
ACTIONS = tuple(_COMMANDS)


async def inject(rig, witness, fault):
    return await asyncio.to_thread(rig.break_and_mend, fault)
