"""Records the connections that a node's pods accept, and judges them by the network policies."""

import json
from contextlib import contextmanager
from typing import NamedTuple

from kubestage.api.selectors import from_label_selector
from kubestage.local.processes import ProcessGroup
from tests.cluster.node import listed, on_node
from tests.harness import program

_RECORD = """table ip seen {
  set calls { type ipv4_addr . ipv4_addr . inet_service; flags dynamic; }
  chain forward {
    type filter hook forward priority 0;
    tcp flags == syn add @calls { ip saddr . ip daddr . tcp dport }
  }
}"""


class End(NamedTuple):
    namespace: str
    labels: dict[str, str]

    @property
    def app(self):
        return self.labels.get("app", "")


OUTSIDE = End("", {})


@contextmanager
def recording(project):
    """Gives a function that lists each call so far: its caller, the pod called, and the port."""
    on_node(project, "nft", _RECORD)
    log = project.directory.parent / "addresses.log"
    line = '{.status.podIP}|{.metadata.namespace}|{.metadata.labels}{"\\n"}'
    command = [program("kubectl"), "get", "pods", "-A", "--watch", f"--output=jsonpath={line}"]

    def calls():
        rows = (line.split("|") for line in log.read_text().splitlines())
        pods = {row[0]: End(row[1], json.loads(row[2] or "{}")) for row in rows if row[2:]}
        listing = json.loads(on_node(project, "nft", "--json", "list set ip seen calls"))
        seen = (each["concat"] for each in listing["nftables"][1]["set"]["elem"])
        return [(pods.get(a, OUTSIDE), pods[b], port) for a, b, port in seen if b in pods]

    with ProcessGroup() as group:
        group.start(command, log, project.server.client_environment())
        yield calls


class Policies:
    def __init__(self, server, namespace):
        self._namespace = namespace
        self._specs = [each["spec"] for each in listed(server, "networkpolicies", "-n", namespace)]

    def admit(self, caller, called, port):
        selecting = [spec for spec in self._specs if _selects(spec["podSelector"], called.labels)]
        return not selecting or any(
            port in (each["port"] for each in rule["ports"])
            and ("from" not in rule or any(self._is_peer(peer, caller) for peer in rule["from"]))
            for spec in selecting
            for rule in spec.get("ingress", ())
        )

    def _is_peer(self, peer, caller):
        is_near = caller.namespace == self._namespace
        if "namespaceSelector" in peer:
            name = {"kubernetes.io/metadata.name": caller.namespace}
            is_near = _selects(peer["namespaceSelector"], name)
        return is_near and _selects(peer.get("podSelector", {}), caller.labels)


def _selects(selector, labels):
    return from_label_selector(selector).matches(labels)
