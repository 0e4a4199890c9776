"""What a request asks for, read from its method and URL alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import quote, unquote

from kubestage.api import names, urls
from kubestage.api.booleans import switches_on
from kubestage.api.errors import ApiError
from kubestage.api.selectors import is_int64, parse_fields, parse_labels

_VERBS = {
    "GET": "get",
    "HEAD": "get",
    "POST": "create",
    "PUT": "update",
    "PATCH": "patch",
    "DELETE": "delete",
}
_ON_COLLECTIONS = {"get": "list", "delete": "deletecollection"}
_OF_NAMESPACES = ("status", "finalize")
STREAMING_SUBRESOURCES = frozenset({"attach", "exec", "log", "portforward", "proxy"})
_LONGEST_REMEMBERED = 512
_ASCII = bytes(range(128))


@dataclass(slots=True)
class RequestInfo:
    """Shared between requests for the same URL: do not change it."""

    path: str
    raw_path: str
    query: str
    """Without the parameters that Go cannot read, so that no later stage finds another meaning."""
    params: Mapping[str, str] = field(repr=False)
    """The first value of each."""
    verb: str
    is_resource: bool = False
    group: str = ""
    version: str = ""
    resource: str = ""
    subresource: str = ""
    namespace: str = ""
    name: str = ""
    """From the path, or from a field selector that allows only one name."""
    path_name: str = ""
    rest: tuple[str, ...] = ()
    """The path's steps after the subresource."""
    routable: bool = True
    """False for a path that has the shape of a resource's but that no built-in route has."""
    label_selector: str = ""
    field_selector: str = ""
    long_running: bool = False
    raw_query: str = ""
    problem: str = ""
    """Why the target is no URL."""


def request_info(method: str, target: str) -> RequestInfo:
    return (_remembered if len(target) < _LONGEST_REMEMBERED else _parse)(method, target)


def _parse(method: str, target: str) -> RequestInfo:
    if not target.isascii():
        target = quote(target, _ASCII, "latin-1")
    try:
        url = urls.parse_request_url(target)
    except ValueError as error:
        return RequestInfo("", "", "", {}, method.lower(), problem=str(error))
    raw_path, query = url.escaped_path or "/", urls.split_query(url.query)[0]
    params = {key: values[0] for key, values in urls.parse_query(query).items()} if query else {}
    info = RequestInfo(unquote(raw_path), raw_path, query, params, method.lower())
    info.raw_query, info.routable = url.query, not info.path.startswith("//")
    match info.path.strip("/").split("/"):
        case ["api", version, *steps] if steps:
            info.version = version
        case ["apis", group, version, *steps] if steps:
            info.group, info.version = group, version
            info.routable &= bool(group)
        case _:
            info.long_running = info.path.startswith("/debug/pprof/")
            return info
    info.is_resource, info.verb = True, _VERBS.get(method, "")
    _read_steps(info, steps)
    # A watch that is asked for by its path is judged by its path alone.
    if not info.name and info.verb in _ON_COLLECTIONS:
        _read_collection(info)
    info.long_running = (
        info.verb in ("watch", "proxy") or info.subresource in STREAMING_SUBRESOURCES
    )
    return info


_remembered = lru_cache(maxsize=4096)(_parse)


def _read_steps(info: RequestInfo, steps: list[str]) -> None:
    if steps[0] in ("watch", "proxy") and len(steps) > 1:
        info.routable &= steps[0] == "watch" and info.verb == "get"
        info.verb, steps = steps[0], steps[1:]
    # An empty step would let authorization and storage read one path in two ways.
    info.routable &= all(steps[: 5 if steps[0] == "namespaces" else 3])
    if steps[0] == "namespaces" and len(steps) > 1:
        info.namespace = steps[1]
        if len(steps) > 2 and steps[2] not in _OF_NAMESPACES:
            steps = steps[2:]
    info.resource, info.name, info.subresource = (*steps, "", "")[:3]
    info.path_name, info.rest = info.name, tuple(steps[3:])
    if info.verb == "proxy":
        info.subresource = ""


def _read_collection(info: RequestInfo) -> None:
    info.verb = _ON_COLLECTIONS[info.verb]
    info.label_selector = info.params.get("labelSelector", "")
    info.field_selector = info.params.get("fieldSelector", "")
    if info.verb == "list":
        info.name = _only_name(info)
        if switches_on(info.params.get("watch", "0")):
            info.verb = "watch"


def _only_name(info: RequestInfo) -> str:
    """Options that cannot all be read name nothing."""
    if "metadata.name" not in info.field_selector:
        return ""
    try:
        parse_labels(info.label_selector)
        name = parse_fields(info.field_selector).exact("metadata.name") or ""
    except ApiError:
        return ""
    readable = all(is_int64(info.params.get(key, "0")) for key in ("limit", "timeoutSeconds"))
    return name if readable and not names.path_segment(name) else ""
