"""The server that a test holds."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Self

from cryptography.hazmat.primitives.asymmetric import ec

from kubestage import admission
from kubestage.contracts.rewind import IN_MEMORY
from kubestage.flags import FlagError
from kubestage.local.embedding import taken_by_any_stage
from kubestage.local.ports import LOOPBACK, free_port
from kubestage.local.settings import SERVICE_RANGE, GivenFlags
from kubestage.pki import ClusterPki, Identity
from kubestage.pki.authority import private_pem
from kubestage.pki.files import replace_file
from kubestage.testing.client import Client
from kubestage.testing.faults import Fault
from kubestage.testing.thread import StageThread


class ApiServer(Client):
    """A running server with an empty store in memory, and its administrator's client.

    Use it in a `with` statement, or call `close`. `flags` are kube-apiserver's.
    """

    def __init__(self, *flags: str) -> None:
        self._faults: list[Fault] = []
        self._plugins: tuple[admission.Plugin, ...] = ()
        with ExitStack() as stack:
            self._folder = Path(stack.enter_context(TemporaryDirectory(prefix="kubestage-")))
            self._pki, port = _make_keys(self._folder), free_port()
            argv = _command_line(flags, self._pki, port)
            self._has_controllers = "--builtin-controllers=true" in argv
            self._stages = StageThread(argv, self._faults)
            stack.callback(self._stages.stop)
            authority, admin = self._pki.cluster_ca.read_bytes(), self._pki.pair("admin/client")
            super().__init__(f"https://{LOOPBACK}:{port}", authority, admin, self._folder)
            self._await_controllers()
            self._closing = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.close()

    @contextmanager
    def sandbox(self) -> Iterator[Self]:
        """Undoes the writes, plugins and faults of its block. Blocks may be nested."""
        revision, plugins, faults = self._stages.rewind(), self._plugins, self._faults[:]
        try:
            yield self
        finally:
            self._faults[:] = faults
            self._use(plugins)
            self._stages.rewind(revision)

    def namespace(self) -> str:
        """Makes a fresh namespace, and returns its name."""
        name = f"test-{secrets.token_hex(5)}"
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        return name

    def user(self, name: str, groups: Sequence[str] = ()) -> Client:
        """A user with a certificate, and with no rights until something binds a role to it."""
        groups = (groups,) if isinstance(groups, str) else tuple(groups)
        identity = self._pki.authority("cluster").issue(Identity(name, groups))
        folder = Path(mkdtemp(dir=self._folder))
        return Client(self.url, self._pki.cluster_ca.read_bytes(), identity, folder)

    def admit(self, *plugins: admission.Plugin) -> None:
        """Adds functions marked `@mutating` or `@validating` to the admission chain."""
        for plugin in plugins:
            if not isinstance(plugin, admission.Plugin):
                raise TypeError(f"{plugin!r} is not marked @mutating or @validating")
        self._use((*self._plugins, *plugins))

    def fail_next(
        self,
        code: int,
        verb: str = "",
        resource: str = "",
        *,
        name: str = "",
        namespace: str = "",
        user: str = "",
        times: int = 1,
    ) -> Fault:
        """The next matching requests get this code, and change nothing."""
        self._faults.append(fault := Fault(code, verb, resource, name, namespace, user, times))
        return fault

    def drop_next_watch(
        self,
        resource: str = "",
        *,
        after: float = 0.0,
        namespace: str = "",
        user: str = "",
        times: int = 1,
    ) -> Fault:
        """The next matching watches end `after` seconds, once their first events are sent."""
        fault = Fault(None, "watch", resource, "", namespace, user, times, after)
        self._faults.append(fault)
        return fault

    def _use(self, plugins: tuple[admission.Plugin, ...]) -> None:
        if plugins != self._plugins:
            self._stages.use_plugins(plugins)
            self._plugins = plugins

    def _namespace_made(self, name: str) -> None:
        if self._has_controllers:
            self.wait(lambda: self.find(f"/api/v1/namespaces/{name}/serviceaccounts/default"))

    def _await_controllers(self) -> None:
        """Until what they do at start is done, since a sandbox would undo it."""
        self._namespace_made("default")
        if self._has_controllers:
            path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/admin"
            self.wait(lambda: _can_read_pods(self.find(path)))


def _can_read_pods(role: dict[str, list[dict[str, list[str]]]] | None) -> bool:
    """That rule is the last to arrive, by way of `view` and `edit`. Without RBAC there is none."""
    rules = role and role.get("rules")
    return role is None or any("pods/log" in rule.get("resources", ()) for rule in rules or ())


def _make_keys(folder: Path) -> ClusterPki:
    pki = ClusterPki(folder / "pki")
    # An RSA key would take a tenth of a second to find.
    key = ec.generate_private_key(ec.SECP256R1())
    replace_file(pki.service_account_key, private_pem(key), private=True)
    pki.ensure()
    return pki


def _command_line(flags: Sequence[str], pki: ClusterPki, port: int) -> list[str]:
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
        "builtin-controllers": "true",
    }
    given = GivenFlags(flags, environment={})
    for name in (*fixed, "etcd-servers", "tls-cert-file", "client-ca-file"):
        if given.get(name) is not None:
            raise FlagError(f"--{name} cannot be given to a test server, which chooses it")
    chosen = fixed | given.missing_from(defaults) | given.restricting_nodes()
    return [*taken_by_any_stage(chosen), *flags]
