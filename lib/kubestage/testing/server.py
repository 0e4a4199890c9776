"""The server that a test holds."""

import difflib
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import TYPE_CHECKING, Self

from kubestage import admission
from kubestage.codec.formats import AGGREGATED_DISCOVERY
from kubestage.local.ports import LOOPBACK, free_port
from kubestage.pki import ClusterPki, Identity, KeyPair
from kubestage.simulation import MOST_NODES, node_name
from kubestage.simulation.pods import Rule
from kubestage.testing.apart import HostApart
from kubestage.testing.client import Client
from kubestage.testing.faults import Fault
from kubestage.testing.nodes import Nodes
from kubestage.testing.webhooks import LocalWebhooks

if TYPE_CHECKING:
    from kubestage.testing.host import Host


_ROOT_CA = "kube-root-ca.crt"


def _host_class(in_process: bool) -> "type[Host | HostApart]":
    if not in_process:
        return HostApart
    from kubestage.testing.host import Host

    return Host


class ApiServer(Client):
    """A running server with an empty store in memory, and its administrator's client.

    Use it in a `with` statement, or call `close`. `flags` are kube-apiserver's. `controllers` is
    `builtin`, or `kube` for kube-controller-manager and kube-scheduler. `in_process` runs it on a
    thread, where a debugger can follow it, and so can a frozen clock.
    """

    def __init__(self, *flags: str, controllers: str = "builtin", in_process: bool = False) -> None:
        if controllers not in ("builtin", "kube"):
            raise ValueError(f"controllers must be builtin or kube, not {controllers!r}")
        self._faults: list[Fault] = []
        self._plugins: tuple[admission.Plugin, ...] = ()
        self._simulated: tuple[int, tuple[Rule, ...]] = (0, ())
        with ExitStack() as stack:
            self._folder = Path(stack.enter_context(TemporaryDirectory(prefix="kubestage-")))
            host = self._host = _host_class(in_process)(
                self._folder, flags, controllers, self._faults
            )
            stack.callback(host.close)
            self._has_controllers = (
                controllers == "kube" or "--builtin-controllers=true" in host.argv
            )
            pki = ClusterPki(self._folder / "pki")
            authority, admin = pki.cluster_ca.read_bytes(), pki.pair("admin/client")
            super().__init__(host.url, authority, admin, self._folder)
            self._await_controllers(controllers)
            self._closing = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.close()

    @contextmanager
    def sandbox(self) -> Iterator[Self]:
        """Undoes the writes, plugins, faults and nodes of its block. Blocks may be nested."""
        revision, plugins, faults = self._host.rewind(), self._plugins, self._faults[:]
        simulated = self._simulated
        try:
            yield self
        finally:
            self._set_faults(faults)
            self._use(plugins)
            self._simulate(*simulated)
            self._host.rewind(revision)

    def namespace(self) -> str:
        """Makes a fresh namespace, and returns its name."""
        name = f"test-{secrets.token_hex(5)}"
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        return name

    def user(self, name: str, groups: Sequence[str] = ()) -> Client:
        """A user with a certificate, and with no rights until something binds a role to it."""
        groups = (groups,) if isinstance(groups, str) else tuple(groups)
        match name.split(":"):
            case ["system", "serviceaccount", namespace, _]:
                own = ("system:serviceaccounts", f"system:serviceaccounts:{namespace}")
                groups = tuple(dict.fromkeys((*own, *groups)))
        folder = Path(mkdtemp(dir=self._folder))
        self._host.issue(Identity(name, groups), folder / "client")
        identity = KeyPair.load(folder / "client")
        return Client(self.url, self.tls_files[0].read_bytes(), identity, folder)

    def webhooks(self, port: int = 0) -> LocalWebhooks:
        """For webhooks that the test serves on this port, by default a free one."""
        folder = Path(mkdtemp(dir=self._folder))
        identity = Identity("webhooks", hosts=(LOOPBACK, "localhost"), client=False)
        self._host.issue(identity, folder / "tls")
        return LocalWebhooks(self, port or free_port(), folder)

    def nodes(self, count: int = 1) -> Nodes:
        """Makes sure of that many simulated nodes, and returns once they are registered."""
        if not 0 < count <= MOST_NODES:
            raise ValueError(f"there can be 1 to {MOST_NODES} nodes, not {count}")
        self._simulate(max(count, self._simulated[0]), self._simulated[1])
        return Nodes([node_name(n + 1) for n in range(self._simulated[0])], self._add_rule)

    def _add_rule(self, rule: Rule) -> None:
        self._simulate(self._simulated[0], (*self._simulated[1], rule))

    def _simulate(self, count: int, rules: tuple[Rule, ...]) -> None:
        if (count, rules) != self._simulated:
            self._simulated = count, rules
            self._host.simulate(count, rules)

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
        return self._add_fault(Fault(code, verb, resource, name, namespace, user, times))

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
        return self._add_fault(Fault(None, "watch", resource, "", namespace, user, times, after))

    def _add_fault(self, fault: Fault) -> Fault:
        if fault.resource:
            served = self._verbs_by_resource()
            if fault.resource not in served:
                close = difflib.get_close_matches(fault.resource, served, n=1)
                hint = f"did you mean {close[0]!r}?" if close else "load its definition first"
                raise ValueError(f"{fault.resource!r} is not served: {hint}")
            if fault.verb not in ("", *served[fault.resource]):
                raise ValueError(f"nobody can {fault.verb} {fault.resource}")
        self._set_faults([*self._faults, fault])
        return fault

    def _set_faults(self, faults: list[Fault]) -> None:
        if faults != self._faults:
            self._faults[:] = faults
            if isinstance(self._host, HostApart):
                self._host.expect_faults(bool(faults))

    def _verbs_by_resource(self) -> dict[str, set[str]]:
        """Under each name that a fault may have."""
        served: dict[str, set[str]] = {}
        for root in ("/api", "/apis"):
            for group in self._send("GET", root, None, {"Accept": AGGREGATED_DISCOVERY})["items"]:
                for each in (r for v in group["versions"] for r in v.get("resources") or ()):
                    plural, home = each["resource"], group["metadata"].get("name")
                    for part in (each, *(each.get("subresources") or ())):
                        end = f"/{part['subresource']}" if "subresource" in part else ""
                        for name in {plural, f"{plural}.{home}" if home else plural}:
                            served.setdefault(name + end, set()).update(part["verbs"])
        return served

    def _use(self, plugins: tuple[admission.Plugin, ...]) -> None:
        if plugins != self._plugins:
            self._host.use_plugins(plugins)
            self._plugins = plugins

    def _namespace_made(self, name: str) -> None:
        if self._has_controllers:
            self.wait(lambda: self.find(f"/api/v1/namespaces/{name}/serviceaccounts/default"))

    def _await_controllers(self, controllers: str) -> None:
        """Until what they do at start is done, since a sandbox would undo it."""
        self._namespace_made("default")
        if self._has_controllers:
            path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/admin"
            self.wait(lambda: _can_read_pods(self.find(path)))
        if controllers == "kube":
            for each in self.request("GET", "/api/v1/namespaces")["items"]:
                self._namespace_made(name := each["metadata"]["name"])
                self.wait(partial(self.find, f"/api/v1/namespaces/{name}/configmaps/{_ROOT_CA}"))


def _can_read_pods(role: dict[str, list[dict[str, list[str]]]] | None) -> bool:
    """That rule is the last to arrive, by way of `view` and `edit`. Without RBAC there is none."""
    rules = role and role.get("rules")
    return role is None or any("pods/log" in rule.get("resources", ()) for rule in rules or ())
