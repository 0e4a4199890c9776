"""kube-apiserver's flags that do nothing here."""


def _because(reason: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), reason)


IGNORED: dict[str, str] = {
    **_because(
        "every resource is always cached, and its history is sized by itself",
        "watch-cache-sizes default-watch-cache-size",
    ),
    "etcd-count-metric-poll-period": "objects are counted in the cache, at each scrape",
    "kubelet-read-only-port": "kube-apiserver makes no use of it either",
    **_because(
        "health checks report the state of the open watch, and do not wait for etcd",
        "etcd-healthcheck-timeout etcd-readycheck-timeout",
    ),
    **_because(
        "start-up has no deadline: /livez passes throughout, and /readyz once it is over",
        "livez-grace-period storage-initialization-timeout",
    ),
    "delete-collection-workers": "there is no pool of workers to size",
    "lease-reuse-duration-seconds": "the reuse of etcd leases is not tunable",
    "permit-address-sharing": "SO_REUSEADDR is always set",
    "contention-profiling": "a stage has one thread, and no lock to contend for",
    **_because(
        "log lines are written to standard error one at a time",
        "log-flush-frequency log-json-info-buffer-size log-json-split-stream "
        "log-text-info-buffer-size log-text-split-stream",
    ),
    "vmodule": "it names Go source files; use --v",
    "show-hidden-metrics-for-version": "no metric is hidden",
    **_because(
        "only Kubernetes 1.34 is served, so no API is newer than the emulated version",
        "emulation-forward-compatible runtime-config-emulation-forward-compatible",
    ),
    **_because(
        "the CoordinatedLeaderElection feature is off",
        "coordinated-leadership-lease-duration coordinated-leadership-renew-deadline "
        "coordinated-leadership-retry-period",
    ),
}
"""Accepted with this notice, since what they tune does not exist here."""

REFUSED: dict[str, str] = {
    "service-account-signing-endpoint": "tokens are signed by --service-account-signing-key-file",
    **_because(
        "metrics cannot be filtered here; drop them when they are scraped",
        "allow-metric-labels allow-metric-labels-manifest disabled-metrics",
    ),
    **_because(
        "requests are not passed on to API servers of other versions",
        "peer-advertise-ip peer-advertise-port peer-ca-file",
    ),
    "version": "ask `kubestage-apiserver --version`, or a running server for /version",
}
"""Refused, with the reason."""

SWITCHES: frozenset[str] = frozenset(
    {
        "contention-profiling",
        "emulation-forward-compatible",
        "log-json-split-stream",
        "log-text-split-stream",
        "permit-address-sharing",
        "runtime-config-emulation-forward-compatible",
    }
)
"""Those of the above that may be given with no value."""
