"""The flags of aggregator-proxy."""

from kubestage import flags
from kubestage.flags.shared import EGRESS_FILE

PROXY_CERT = flags.text(
    "proxy-client-cert-file", "", "The certificate that is shown to extension servers."
)
PROXY_KEY = flags.text("proxy-client-key-file", "", "The key of --proxy-client-cert-file.")
ROUTING = flags.boolean(
    "enable-aggregator-routing", False, "Reach a Service at its endpoints, not its cluster IP."
)
REJECT_REDIRECTS = flags.boolean(
    "aggregator-reject-forwarding-redirect",
    True,
    "Answer 502 to an extension server's redirect, and do not pass it to the client.",
)

KUBELET_CERT = flags.text(
    "kubelet-client-certificate", "", "The certificate that is shown to kubelets."
)
KUBELET_KEY = flags.text("kubelet-client-key", "", "The key of --kubelet-client-certificate.")
KUBELET_AUTHORITY = flags.text(
    "kubelet-certificate-authority", "", "Who signs kubelets' certificates. Unset, any is accepted."
)
KUBELET_ADDRESS_TYPES = flags.texts(
    "kubelet-preferred-address-types",
    ("Hostname", "InternalDNS", "InternalIP", "ExternalDNS", "ExternalIP"),
    "Which of a node's addresses to use, best first.",
)
KUBELET_PORT = flags.integer("kubelet-port", 10250, "The port of a kubelet that reports none.")
KUBELET_TIMEOUT = flags.duration("kubelet-timeout", 5, "How long to try to connect to a kubelet.")
BYTES_PER_SECOND = flags.integer(
    "max-connection-bytes-per-sec", 0, "Each direction's limit for exec, attach and port-forward."
)

__all__ = ["EGRESS_FILE"]

FLAGS = (
    PROXY_CERT,
    PROXY_KEY,
    ROUTING,
    REJECT_REDIRECTS,
    EGRESS_FILE,
    KUBELET_CERT,
    KUBELET_KEY,
    KUBELET_AUTHORITY,
    KUBELET_ADDRESS_TYPES,
    KUBELET_PORT,
    KUBELET_TIMEOUT,
    BYTES_PER_SECOND,
)
