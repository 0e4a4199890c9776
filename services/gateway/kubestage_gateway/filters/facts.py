"""What a request's span and its log line say of it."""

import re

from kubestage.telemetry import conventions
from kubestage.telemetry.conventions import Attributes
from kubestage_gateway.request import Request
from kubestage_gateway.requestinfo import RequestInfo

_BINDING = re.compile(r'RBAC: allowed by (\w+) "(.*?)" of \w+ "')
_PAGES = frozenset(
    {".well-known", "debug", "healthz", "livez", "logs", "metrics", "openapi", "openid", "readyz"}
)


def operation(info: RequestInfo) -> str:
    if not info.is_resource:
        return f"{info.verb} /{info.path[1:].partition('/')[0]}"
    return f"{info.verb} {info.resource}/{info.subresource}".removesuffix("/")


def _own_path(info: RequestInfo) -> str:
    """Less the part that is passed on to a pod, a service or a node."""
    return info.path.rstrip("/").rsplit("/", len(info.rest))[0] if info.rest else info.path


def _route(info: RequestInfo) -> str:
    if not info.is_resource:
        first, *rest = info.path.strip("/").split("/")
        if first in ("api", "apis"):
            return "/".join(("", first, *("{group}", "{version}")[first == "api" :][: len(rest)]))
        return f"/{first}{'/{path}' * bool(rest)}" if first in (*_PAGES, "version") else "/{path}"
    steps = ["apis", info.group] if info.group else ["api"]
    steps += [info.version]
    if info.namespace and info.resource != "namespaces":
        steps += ["namespaces", "{namespace}"]
    steps += [info.resource, info.path_name and "{name}", info.subresource]
    return "".join(f"/{step}" for step in steps if step) + "/{path}" * bool(info.rest)


def basic_facts(request: Request, code: int) -> Attributes:
    """The query is left out: an exec's command, or a proxied URL, may hold a secret."""
    return {
        "http.request.method": request.http.method,
        "url.path": _own_path(request.info),
        "http.response.status_code": code,
        "user.name": request.user.name,
        "user_agent.original": request.http.header(b"user-agent"),
        "client.address": request.http.connection.peer_ip,
        "audit_id": request.audit_id,
    }


def _object_name(request: Request) -> str:
    """A create's is in its body, which only the registry has read."""
    if name := request.info.name or request.created:
        return name
    # A webhook may put anything in its refusal's details.
    failure = request.failure
    is_ours = failure is not None and not failure.message.startswith("admission webhook")
    return str((failure.details or {}).get("name", "")) if failure and is_ours else ""


def _of_access(request: Request) -> Attributes:
    noted = request.notes.annotations
    found: Attributes = {}
    if decision := noted.get("authorization.k8s.io/decision"):
        found["kubestage.authz.decision"] = decision
    # Another authorizer's reason is free text.
    if binding := _BINDING.match(noted.get("authorization.k8s.io/reason", "")):
        found["kubestage.authz.binding"] = f"{binding[1]}/{binding[2]}"
    if request.impersonation is not None:
        caller, wanted, is_allowed = request.impersonation
        found |= {"kubestage.impersonator": caller, "kubestage.impersonated": wanted}
        if not is_allowed:
            found["kubestage.authz.decision"] = "forbid"
    return found


def span_facts(request: Request, code: int) -> Attributes:
    info = request.info
    found = basic_facts(request, code) | _of_access(request)
    found |= {"http.route": _route(info), "url.scheme": "https"}
    if info.is_resource:
        what = (info.verb, info.group, info.resource, info.subresource, info.namespace)
        found |= conventions.of_target(*what, _object_name(request))
    if code in (401, 403):
        found["kubestage.refused"] = "true"
    if code >= 500:
        found["error.type"] = str(code)
    return found
