"""The handler chain and the routes."""

from kubestage import flags

REQUEST_TIMEOUT = flags.duration(
    "request-timeout", 60, "The longest that a request may take, unless it is a watch or a stream."
)
SLOW_THRESHOLD = flags.duration(
    "slow-request-threshold", 0.5, "A request that takes longer is logged and traced. 0 for none."
)
REPORTS_PER_SECOND = flags.number(
    "request-reports-per-second",
    10,
    "How many requests are logged and traced for each of failing, being throttled and being slow.",
)
CORS_ORIGINS = flags.texts(
    "cors-allowed-origins", (), "Regular expressions for the origins that browsers may call from."
)
HSTS_DIRECTIVES = flags.texts(
    "strict-transport-security-directives", (), "The Strict-Transport-Security header's parts."
)
GOAWAY_CHANCE = flags.number(
    "goaway-chance", 0, "The share of HTTP/2 requests, up to 0.02, that end their connection."
)
SPREAD_CONNECTIONS = flags.boolean(
    "spread-connections",
    False,
    "Ask clients to reconnect when another gateway joins, so that a balancer evens out the load.",
)
PROFILING = flags.boolean("profiling", True, "Serve /debug/pprof and /debug/flags.")
DEBUG_SOCKET = flags.text(
    "debug-socket-path", "", "A Unix socket that serves /debug/pprof to this user, with no login."
)
LOGS_HANDLER = flags.boolean("enable-logs-handler", False, "Serve the gateway's /var/log at /logs.")

PRIORITY_AND_FAIRNESS = flags.boolean(
    "enable-priority-and-fairness", True, "Share the seats by FlowSchemas and priority levels."
)
MAX_READS = flags.integer(
    "max-requests-inflight",
    400,
    "Reads at once, or 0 for any number. Priority and fairness shares out the sum of both limits.",
)
MAX_WRITES = flags.integer(
    "max-mutating-requests-inflight", 200, "Writes at once, or 0 for any number."
)
