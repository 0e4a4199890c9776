"""The listening port, TLS and shutdown."""

from kubestage import flags

BIND_ADDRESS = flags.text("bind-address", "0.0.0.0", "The IP address to serve HTTPS on.")
SECURE_PORT = flags.integer("secure-port", 6443, "The port to serve HTTPS on.")
PERMIT_PORT_SHARING = flags.boolean(
    "permit-port-sharing", False, "Let several gateways listen on one port (SO_REUSEPORT)."
)
SHARED_PORT = flags.integer(
    "shared-port",
    0,
    "A second port, shared with other gateways, to serve on from being ready until told to stop.",
)
DISABLE_HTTP2 = flags.boolean("disable-http2-serving", False, "Speak HTTP/1.1 only.")
HTTP2_STREAMS = flags.integer(
    "http2-max-streams-per-connection", 1000, "How many requests one connection carries at once."
)
ADVERTISE_ADDRESS = flags.text(
    "advertise-address", "", "The IP address at which the cluster's members reach this gateway."
)
ADVERTISE_PORT = flags.integer(
    "advertise-port", 0, "The port at which they do, if it is not --secure-port. k3s sets it."
)

CERT_DIR = flags.text(
    "cert-dir", "", "Without --tls-cert-file: where a self-signed certificate is made and kept."
)
SERVICE_RANGE = flags.texts(
    "service-cluster-ip-range", ("10.0.0.0/24",), "That certificate names its first address."
)
CERT_FILE = flags.text("tls-cert-file", "", "The serving certificate, then its intermediates.")
KEY_FILE = flags.text("tls-private-key-file", "", "The key of --tls-cert-file.")
SNI_CERT_KEY = flags.repeated(
    "tls-sni-cert-key", "CERT,KEY[:NAME,NAME]: a certificate for clients that ask for those names."
)
MIN_VERSION = flags.choice(
    "tls-min-version", "VersionTLS12", ("VersionTLS12", "VersionTLS13"), "The oldest TLS accepted."
)
CIPHER_SUITES = flags.texts("tls-cipher-suites", (), "The suites for TLS 1.2, by their IANA names.")

SHUTDOWN_DELAY = flags.duration(
    "shutdown-delay-duration", 0, "How long to go on serving after /readyz starts to fail."
)
SHUTDOWN_RETRY_AFTER = flags.boolean(
    "shutdown-send-retry-after",
    False,
    "While requests drain, keep the port open and answer new ones with 429 and Retry-After.",
)
WATCH_TERMINATION = flags.duration(
    "shutdown-watch-termination-grace-period", 0, "The time over which watches end at shutdown."
)
ENDPOINT_RECONCILER = flags.choice(
    "endpoint-reconciler-type",
    "lease",
    ("lease", "master-count", "none"),
    "Whether the kubernetes Service's endpoints follow the live gateways.",
)
APISERVER_COUNT = flags.integer(
    "apiserver-count", 1, "Under master-count, how many addresses those endpoints keep."
)
