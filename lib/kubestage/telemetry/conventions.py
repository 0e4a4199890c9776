"""Spans' attributes, by OpenTelemetry's conventions where it has any."""

Attributes = dict[str, str | int | float | bool]


def of_rpc(method: str) -> Attributes:
    """`method` is such as `Authz/Authorize`."""
    service, _, name = method.partition("/")
    return {"rpc.system": "grpc", "rpc.service": f"kubestage.v1.{service}", "rpc.method": name}


def of_server(address: str) -> Attributes:
    host, _, port = address.rpartition(":")
    if not port.isdecimal():
        return {}
    return {"server.address": host.strip("[]"), "server.port": int(port)}


def of_target(
    verb: str, group: str, resource: str, subresource: str, namespace: str, name: str
) -> Attributes:
    """What a request or a write is about."""
    qualified = f"{resource}.{group}" if group else resource
    if qualified == "namespaces":
        namespace, own_name = name, name
    else:
        own_name = f"{namespace}/{name}" if namespace else name
    found = {
        "kubestage.verb": verb,
        "kubestage.api_group": group or "core",
        "kubestage.resource": qualified,
        "kubestage.subresource": subresource,
        "k8s.namespace.name": namespace,
        "kubestage.object": name and f"{qualified}/{own_name}",
    }
    return {key: value for key, value in found.items() if value}
