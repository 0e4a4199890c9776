"""How Services are printed."""

from kubestage.api.objects import Object, dig
from kubestage_registry.kinds.services import shape
from kubestage_registry.rules.tables import AGE, NAME, NONE, column, labels_text, listed
from kubestage_registry.strategy import Table


def balancer_addresses(obj: Object) -> list[str]:
    """Of a Service or an Ingress."""
    points = dig(obj, "status", "loadBalancer", "ingress") or ()
    return sorted({point.get("ip") or point.get("hostname", "") for point in points} - {""})


def _external(service: Object) -> str:
    spec = service["spec"]
    if not shape.has_cluster_ip(spec):
        return str(spec.get("externalName", ""))
    if shape.is_balanced(spec):
        return listed(balancer_addresses(service) + spec.get("externalIPs", []), "<pending>")
    return listed(spec.get("externalIPs"))


def _port(port: Object) -> str:
    node_port = f":{port['nodePort']}" if "nodePort" in port else ""
    return f"{port['port']}{node_port}/{port['protocol']}"


TABLE = Table.of(
    NAME,
    column("Type", "How it is exposed.", "spec.type"),
    column("Cluster-IP", "Its first address.", lambda s: s["spec"].get("clusterIP", NONE)),
    column("External-IP", "Where it is reached from outside the cluster.", _external),
    column("Port(s)", "Its ports.", lambda s: listed(map(_port, s["spec"].get("ports", ())))),
    AGE,
    column("Selector", "Its pods.", lambda s: labels_text(s["spec"].get("selector")), wide=True),
)
