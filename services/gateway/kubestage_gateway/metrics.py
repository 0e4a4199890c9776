"""Request metrics, under the names that kube-apiserver's dashboards use."""

from functools import cache

from prometheus_client import Counter, Gauge, Histogram

from kubestage.telemetry import load
from kubestage.telemetry.metrics import call_duration
from kubestage_gateway.requestinfo import RequestInfo

_WHAT = ("verb", "group", "version", "resource", "subresource", "scope", "component")
_SECONDS = [0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1, 1.25, 1.5, 2, 3, 4, 5, 6, 8, 10, 15]
_SECONDS += [20, 30, 45, 60]

_TOTAL = Counter("apiserver_request", "Requests answered.", (*_WHAT, "dry_run", "code"))
_DURATION = Histogram(
    "apiserver_request_duration_seconds", "Time to answer.", (*_WHAT, "dry_run"), buckets=_SECONDS
)
_SLI = Histogram(
    "apiserver_request_sli_duration_seconds",
    "Time to answer requests that are not long-running.",
    _WHAT,
    buckets=_SECONDS,
)
_SIZES = Histogram(
    "apiserver_response_sizes", "Bytes in replies.", _WHAT, buckets=[10**n for n in range(3, 10)]
)
_LONG_RUNNING = Gauge("apiserver_longrunning_requests", "Open watches and streams.", _WHAT)
IN_FLIGHT = Gauge(
    "apiserver_current_inflight_requests", "Requests being served.", ("request_kind",)
)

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


def _what(info: RequestInfo, succeeded: bool) -> tuple[str, ...]:
    verb = _VERBS.get(info.verb, "other")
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
) -> tuple[Counter, Histogram, tuple[Histogram, ...]]:
    mode = "All" if dry_run else ""
    durations = [_DURATION.labels(*what, mode)]
    if not long_running:
        durations += [_SLI.labels(*what), call_duration("gateway", what[0], code)]
    return _TOTAL.labels(*what, mode, code), _SIZES.labels(*what), tuple(durations)


def record(info: RequestInfo, code: int, seconds: float, size: int) -> None:
    what = _what(info, code < 300)
    total, sizes, durations = _series(what, "dryRun" in info.params, code, info.long_running)
    total.inc()
    _SERVED.count += 1
    if code >= 500:
        _SERVED.errors += 1
    sizes.observe(size)
    for duration in durations:
        duration.observe(seconds)


def long_running(info: RequestInfo) -> Gauge:
    """For a request that has been accepted."""
    return _LONG_RUNNING.labels(*_what(info, succeeded=True))
