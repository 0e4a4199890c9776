"""The flags that every stage takes."""

from kubestage import flags
from kubestage.flags.gates import FEATURE_GATES

RPC_ADDRESS = flags.text("rpc-address", "0.0.0.0:7000", "Where to serve gRPC to other stages.")
ADMIN_ADDRESS = flags.text(
    "admin-address", "0.0.0.0:8080", "Where to serve /livez, /readyz and /metrics, without TLS."
)
STAGE_CERT_DIR = flags.text(
    "stage-cert-dir", "", "The folder with this stage's ca.crt, tls.crt and tls.key."
)
PEER = flags.repeated(
    "peer",
    "Where another stage's replicas are: STAGE=HOST:PORT[,HOST:PORT] or STAGE=file:PATH. "
    "Names and files are read again every second.",
)
VERBOSITY = flags.integer("v", 0, "How much to log: 3 adds every request, 4 adds debugging.")
LOGGING_FORMAT = flags.choice("logging-format", "json", ("json", "text"), "How logs are written.")
TRACING_CONFIG = flags.text(
    "tracing-config-file", "", "A TracingConfiguration, which overrides the OTEL_* variables."
)

FLAGS = (
    FEATURE_GATES,
    TRACING_CONFIG,
    RPC_ADDRESS,
    ADMIN_ADDRESS,
    STAGE_CERT_DIR,
    PEER,
    VERBOSITY,
    LOGGING_FORMAT,
)
