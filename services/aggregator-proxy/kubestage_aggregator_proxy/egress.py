"""Opens connections into the cluster, as `--egress-selector-config-file` says."""

from kubestage.webhooks.egress import BUFFER, EgressSelector, Streams, authority

__all__ = ["BUFFER", "Egress", "Streams", "authority"]


class Egress:
    def __init__(self, path: str = "") -> None:
        self.connect = EgressSelector(path).cluster.connect
