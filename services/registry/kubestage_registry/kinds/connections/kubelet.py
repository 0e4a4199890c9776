"""Where a pod's kubelet is, and what to ask it."""

from urllib.parse import quote, urlencode

from kubestage.api.errors import bad_request, not_found
from kubestage.api.objects import GroupResource, Object, dig
from kubestage.pb.connect_pb2 import Location, NodeAddress
from kubestage.pb.registry_pb2 import Request
from kubestage_registry.api import Api

_STREAM_PARAMETERS = {"stdin": "input", "stdout": "output", "stderr": "error", "tty": "tty"}
_LOG_PARAMETERS = (
    "follow",
    "previous",
    "timestamps",
    "sinceSeconds",
    "sinceTime",
    "tailLines",
    "limitBytes",
)
_CONTAINER_LISTS = ("initContainers", "containers", "ephemeralContainers")


async def existing(
    api: Api, plural: str, name: str, namespace: str = "", asked: str = ""
) -> Object:
    """As in the reference, a 404 names the resource that was `asked` for, if that is another."""
    if (found := await api.objects("", plural).get(name, namespace)) is None:
        raise not_found(GroupResource("", asked or plural), name)
    return found


async def kubelet_of(api: Api, node_name: str, asked: str = "") -> Location:
    status = (await existing(api, "nodes", node_name, asked=asked)).get("status") or {}
    return Location(
        scheme="https",
        kubelet=True,
        port=max(dig(status, "daemonEndpoints", "kubeletEndpoint", "Port") or 0, 0) % 65536,
        node_addresses=[
            NodeAddress(type=each.get("type"), address=each.get("address"))
            for each in status.get("addresses") or ()
        ],
    )


def _container(pod: Object, asked: str) -> str:
    spec, name = pod["spec"], pod["metadata"]["name"]
    known = [each["name"] for key in _CONTAINER_LISTS for each in spec.get(key) or ()]
    if asked and asked not in known:
        raise bad_request(f"container {asked} is not valid for pod {name}")
    if not asked and len(spec["containers"]) != 1:
        choices = " ".join(known)
        raise bad_request(
            f"a container name must be specified for pod {name}, choose one of: [{choices}]"
        )
    return asked or spec["containers"][0]["name"]


async def _at_kubelet(
    api: Api, request: Request, pod: Object, path: str, query: Object
) -> Location:
    if not (node := pod["spec"].get("nodeName")):
        raise bad_request(f"pod {request.name} does not have a host assigned")
    location = await kubelet_of(api, node, asked="pods")
    location.subresource = request.subresource
    location.target = f"{quote(path)}?{urlencode(sorted(query.items()), doseq=True)}".removesuffix(
        "?"
    )
    return location


async def locate_log(api: Api, request: Request, asked: Object) -> Location:
    """A pod with no node has no log yet, and so its location has no target."""
    pod = await existing(api, "pods", request.name, request.namespace)
    container = _container(pod, asked.get("container", ""))
    if not pod["spec"].get("nodeName"):
        return Location()
    query = {
        key: "true" if asked[key] is True else asked[key] for key in _LOG_PARAMETERS if key in asked
    }
    path = f"/containerLogs/{request.namespace}/{request.name}/{container}"
    location = await _at_kubelet(api, request, pod, path, query)
    location.skip_verification = "insecureSkipTLSVerifyBackend" in asked
    return location


async def locate_stream(api: Api, request: Request, asked: Object) -> Location:
    pod = await existing(api, "pods", request.name, request.namespace)
    where = f"{request.namespace}/{request.name}"
    if request.subresource == "portforward":
        ports = ",".join(map(str, asked.get("ports") or ()))
        return await _at_kubelet(
            api, request, pod, f"/portForward/{where}", {"port": ports} if ports else {}
        )
    path = f"/{request.subresource}/{where}/{_container(pod, asked.get('container', ''))}"
    query: Object = {theirs: 1 for ours, theirs in _STREAM_PARAMETERS.items() if asked.get(ours)}
    return await _at_kubelet(
        api, request, pod, path, query | {"command": asked.get("command") or ()}
    )
