"""Request metrics, under the names that kube-apiserver's dashboards use."""

from functools import cache
from time import perf_counter

from prometheus_client import Counter, Gauge

from kubestage.meters import REQUEST_BUCKETS, Count, Series, Spread, doubling
from kubestage.telemetry import load
from kubestage.telemetry.metrics import call_duration
from kubestage_gateway.requestinfo import RequestInfo

_WHAT = ("verb", "group", "version", "resource", "subresource", "scope", "component")

_TOTAL = Counter("apiserver_request", "Requests answered.", (*_WHAT, "dry_run", "code"))
_DURATION = Spread(
    "apiserver_request_duration_seconds",
    "Time to answer.",
    (*_WHAT, "dry_run"),
    buckets=REQUEST_BUCKETS,
    dated=True,
)
_SLI = Spread(
    "apiserver_request_sli_duration_seconds",
    "Time to answer requests that are not long-running.",
    _WHAT,
    buckets=REQUEST_BUCKETS,
    dated=True,
)
_SIZES = Spread(
    "apiserver_response_sizes",
    "Bytes in replies.",
    _WHAT,
    buckets=[10**n for n in range(3, 10)],
    dated=True,
)
_LONG_RUNNING = Gauge("apiserver_longrunning_requests", "Open watches and streams.", _WHAT)
IN_FLIGHT = Gauge(
    "apiserver_current_inflight_requests", "Requests being served.", ("request_kind",)
)
_TERMINATIONS = Count(
    "apiserver_request_terminations_total",
    "Requests that were throttled or ran out of time.",
    (*_WHAT, "code"),
)
FILTERS = Spread(
    "apiserver_request_filter_duration_seconds",
    "Time in a link of the handler chain.",
    ("filter",),
    (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 5, 10, 15, 30),
)
_ATTEMPTS = {
    "authentication": Count(
        "authentication_attempts", "Requests, by what authn said.", ("result",)
    ),
    "authorization": Count(
        "authorization_attempts_total", "Requests, by what authz said.", ("result",)
    ),
}
_ATTEMPT_SECONDS = {
    link: Spread(f"{link}_duration_seconds", "Time to an answer.", ("result",), doubling(0.001, 15))
    for link in _ATTEMPTS
}
_USERS = Count("authenticated_user_requests", "Requests, by a few well-known users.", ("username",))
_KNOWN_USERS = frozenset({"admin", "client", "kube_proxy", "kubelet", "system:anonymous"})

_SERVED = load.served["gateway"]

_VERBS = {"create": "POST", "update": "PUT", "deletecollection": "DELETE"} | {
    verb: verb.upper() for verb in ("get", "list", "watch", "patch", "delete", "post", "put")
}
_PATHS = frozenset({"/healthz", "/livez", "/readyz", "/metrics", "/version", "/api", "/apis"})
_MOST_RESOURCES = 2000
# An extension server may answer any path with 200.
_LONGEST_RESOURCE = 512

# Anybody can make up a path, so a resource gets labels only once a request for it has succeeded.
_served: set[tuple[str, str, str, str]] = set()


def _what(info: RequestInfo, succeeded: bool, applies: bool = False) -> tuple[str, ...]:
    verb = "APPLY" if applies else _VERBS.get(info.verb, "other")
    if not info.is_resource:
        return verb, "", "", "", info.path if info.path in _PATHS else "", "", ""
    if info.long_running and info.subresource not in ("", "log"):
        verb = "CONNECT"
    resource = (info.group, info.version, info.resource, info.subresource)
    if resource not in _served:
        is_short = sum(map(len, resource)) <= _LONGEST_RESOURCE
        if succeeded and is_short and len(_served) < _MOST_RESOURCES:
            _served.add(resource)
        else:
            resource = ("", "", "", "")
    one = info.name or info.verb == "create"
    scope = "resource" if one else "namespace" if info.namespace else "cluster"
    return verb, *resource, scope, "apiserver"


@cache
def _series(
    what: tuple[str, ...], dry_run: bool, code: int, long_running: bool
) -> tuple[Counter, Series, tuple[Series, ...]]:
    mode = "All" if dry_run else ""
    durations = [_DURATION.labels(*what, mode)]
    if not long_running:
        durations += [_SLI.labels(*what), call_duration("gateway", what[0], code)]
    return _TOTAL.labels(*what, mode, code), _SIZES.labels(*what), tuple(durations)


def record(info: RequestInfo, code: int, seconds: float, size: int, applies: bool = False) -> None:
    what = _what(info, code < 300, applies)
    if code in (429, 504):
        _TERMINATIONS.add(*what, str(code))
    total, sizes, durations = _series(what, "dryRun" in info.params, code, info.long_running)
    total.inc()
    _SERVED.count += 1
    if code >= 500:
        _SERVED.errors += 1
    sizes.observe(size)
    for duration in durations:
        duration.observe(seconds)


def record_attempt(link: str, result: str, started: float) -> None:
    """`started` is by `perf_counter`."""
    seconds = perf_counter() - started
    FILTERS.observe(seconds, link)
    _ATTEMPTS[link].add(result)
    _ATTEMPT_SECONDS[link].observe(seconds, result)


def record_user(name: str) -> None:
    _USERS.add(name if name in _KNOWN_USERS else "email_id" if "@" in name else "other")


def long_running(info: RequestInfo) -> Gauge:
    """For a request that has been accepted."""
    return _LONG_RUNNING.labels(*_what(info, succeeded=True))
