"""The command line of each stage's replicas in a local cluster."""

import sys
from collections.abc import Mapping

from kubestage import STAGES
from kubestage.flags import read_settings, route, stage_flags
from kubestage.local import EMBEDDED, LocalError
from kubestage.local.access import Access
from kubestage.local.embedding import taken_by_any_stage
from kubestage.local.ports import CAN_SHARE, free_address, free_port
from kubestage.local.processes import Service
from kubestage.local.settings import SERVICE_RANGE, Settings, as_arguments
from kubestage.pki import ClusterPki
from kubestage.pki.directory import FRONT_PROXY_USER

_CHOSEN_PER_REPLICA = ("rpc-address", "admin-address", "stage-cert-dir", "peer", "shared-port")


class StageCommands:
    def __init__(
        self,
        settings: Settings,
        pki: ClusterPki,
        access: Access,
        wiring: Mapping[str, str],
        environment: Mapping[str, str],
    ) -> None:
        """`wiring` holds the flags that lead to etcd and NATS."""
        for name in _CHOSEN_PER_REPLICA:
            if settings.flags.get(name) is not None:
                raise LocalError(f"--{name} belongs to `kubestage serve`; `up` chooses it")
        self._directory = settings.directory
        self._pki = pki
        self._access = access
        self._environment = environment
        self._flags = settings.flags
        self._given = route(settings.flags.argv)
        self._defaults = settings.flags.missing_from(
            {
                **pki.flags(),
                **wiring,
                "bind-address": access.bind_address,
                "authorization-mode": "Node,RBAC",
                "service-cluster-ip-range": SERVICE_RANGE,
            }
        )
        self._defaults |= settings.flags.restricting_nodes()
        if bundle := access.trust_administrator():
            self._defaults["client-ca-file"] = str(bundle)
        if bundle := access.trust_front_proxy():
            self._defaults["requestheader-client-ca-file"] = str(bundle)
            # With no names, any that these authorities sign may be a front proxy.
            self._defaults.pop("requestheader-allowed-names", None)
            if names := settings.flags.get("requestheader-allowed-names"):
                self._defaults["requestheader-allowed-names"] = f"{names},{FRONT_PROXY_USER}"

    def embedded(self) -> Service:
        admin, port = free_address(), self._access.port
        flags = {**self._defaults, "admin-address": admin, "secure-port": str(port)}
        command = [sys.executable, "-m", "kubestage", "serve", EMBEDDED, *self._flags.argv]
        command += taken_by_any_stage(flags)
        address, ready_url = self._access.address(port), f"http://{admin}/readyz"
        return Service(EMBEDDED, 0, command, address, ready_url, self._environment)

    def _sharing(self, gateway: int) -> dict[str, str]:
        """Every gateway serves on the first one's port, which is the one that clients know."""
        settings = read_settings("gateway", self._given.get("gateway", ()))
        permit = stage_flags("gateway")["permit-port-sharing"]
        if not CAN_SHARE or (permit in settings and not settings[permit]):
            return {}
        port = {"shared-port": str(self._access.port)} if gateway else {}
        sharing = {"permit-port-sharing": "true", "spread-connections": "true", **port}
        return self._flags.missing_from(sharing)

    def service(self, stage: str, replica: int) -> Service:
        rpc, admin = free_address(), free_address()
        address = rpc
        flags = {
            **self._defaults,
            "rpc-address": rpc,
            "admin-address": admin,
            "stage-cert-dir": str(self._pki.stage_dir(stage)),
            "secure-port": str(self._access.port),
        }
        if stage == "gateway":
            port = free_port() if replica else self._access.port
            flags["secure-port"], address = str(port), self._access.address(port)
            flags |= self._sharing(replica)
        taken = stage_flags(stage)
        command = [
            *(sys.executable, "-m", "kubestage", "serve", stage),
            *self._given.get(stage, ()),
            *as_arguments({name: value for name, value in flags.items() if name in taken}),
            *(f"--peer={peer}=file:{self._directory.peers(peer)}" for peer in STAGES[1:]),
        ]
        return Service(
            stage, replica, command, address, f"http://{admin}/readyz", self._environment
        )
