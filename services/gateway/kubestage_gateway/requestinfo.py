"""What a request asks for, read from its method and URL alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import parse_qsl, unquote, urlsplit

from kubestage.api import names
from kubestage.api.errors import ApiError
from kubestage.api.selectors import parse_fields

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


@dataclass(slots=True)
class RequestInfo:
    """Shared between requests for the same URL: do not change it."""

    path: str
    raw_path: str
    query: str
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


def request_info(method: str, target: str) -> RequestInfo:
    return (_remembered if len(target) < _LONGEST_REMEMBERED else _parse)(method, target)


def _parse(method: str, target: str) -> RequestInfo:
    raw_path, _, query = target.partition("?")
    if raw_path.startswith(("https://", "http://")) and "[" not in raw_path:
        raw_path = urlsplit(raw_path).path or "/"
    params = dict(reversed(parse_qsl(query, keep_blank_values=True))) if query else {}
    info = RequestInfo(unquote(raw_path), raw_path, query, params, method.lower())
    match info.path.strip("/").split("/"):
        case ["api", version, *steps] if steps:
            info.version = version
        case ["apis", group, version, *steps] if steps:
            info.group, info.version, info.routable = group, version, bool(group)
        case _:
            info.long_running = info.path.startswith("/debug/pprof/")
            return info
    info.is_resource, info.verb = True, _VERBS.get(method, "")
    _read_steps(info, steps)
    if not info.name and info.verb in _ON_COLLECTIONS:
        info.verb = _ON_COLLECTIONS[info.verb]
        if info.verb == "list" and params.get("watch", "0").lower() not in ("0", "false"):
            info.verb = "watch"
    if info.verb in ("list", "watch", "deletecollection"):
        info.label_selector = params.get("labelSelector", "")
        info.field_selector = params.get("fieldSelector", "")
        if info.verb != "deletecollection":
            info.name = info.name or _only_name(info.field_selector)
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


def _only_name(field_selector: str) -> str:
    if "metadata.name" not in field_selector:
        return ""
    try:
        requirements = parse_fields(field_selector).requirements
    except ApiError:
        return ""
    for requirement in requirements:
        if (requirement.key, requirement.operator) == ("metadata.name", "In"):
            return "" if names.path_segment(requirement.values[0]) else requirement.values[0]
    return ""
