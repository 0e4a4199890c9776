"""kube-apiserver's metrics about the server itself: its build, its gates and its metrics."""

from prometheus_client import REGISTRY, Gauge

from kubestage import schema
from kubestage.flags.gates import Gates, facts
from kubestage.meters import Count

_BUILD_FIELDS = {
    "major": "major",
    "minor": "minor",
    "git_version": "gitVersion",
    "git_commit": "gitCommit",
    "git_tree_state": "gitTreeState",
    "build_date": "buildDate",
    "go_version": "goVersion",
    "compiler": "compiler",
    "platform": "platform",
}
_BUILD = Gauge("kubernetes_build_info", "1, with what /version says.", tuple(_BUILD_FIELDS))
_FEATURES = Gauge("kubernetes_feature_enabled", "1 for a gate that is on.", ("name", "stage"))
Count("disabled_metrics_total", "Always 0: no metric can be disabled.")
Count("hidden_metrics_total", "Always 0: no metric is hidden.")
_REGISTERED = Gauge(
    "registered_metrics_total",
    "This process's families of metrics. Each keeps working in later releases, so all are stable.",
    ("deprecated_version", "stability_level"),
)


def describe_server(gates: Gates) -> None:
    _BUILD.labels(*(schema.VERSION[key] for key in _BUILD_FIELDS.values())).set(1)
    _REGISTERED.labels("", "STABLE").set(sum(1 for _ in REGISTRY.collect()))
    for name, stage in facts()["stages"].items():
        _FEATURES.labels(name, stage).set(gates[name])
