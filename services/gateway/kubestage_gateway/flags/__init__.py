"""The gateway's flags."""

from kubestage.flags.shared import CLIENT_CA, NATS_SERVERS, NATS_TLS
from kubestage_gateway.flags import audit, requests, serving

__all__ = ["CLIENT_CA", "NATS_SERVERS", "NATS_TLS"]

FLAGS = (
    CLIENT_CA,
    NATS_SERVERS,
    NATS_TLS,
    audit.POLICY,
    audit.LOG_PATH,
    audit.LOG_FORMAT,
    audit.LOG_MAX_SIZE,
    audit.LOG_MAX_AGE,
    audit.LOG_MAX_BACKUPS,
    audit.LOG_COMPRESS,
    audit.WEBHOOK,
    audit.WEBHOOK_BACKOFF,
    *audit.TO_LOG,
    *audit.TO_WEBHOOK,
    requests.REQUEST_TIMEOUT,
    requests.CORS_ORIGINS,
    requests.HSTS_DIRECTIVES,
    requests.GOAWAY_CHANCE,
    requests.SPREAD_CONNECTIONS,
    requests.PROFILING,
    requests.LOGS_HANDLER,
    requests.PRIORITY_AND_FAIRNESS,
    requests.MAX_READS,
    requests.MAX_WRITES,
    serving.BIND_ADDRESS,
    serving.SECURE_PORT,
    serving.PERMIT_PORT_SHARING,
    serving.SHARED_PORT,
    serving.DISABLE_HTTP2,
    serving.HTTP2_STREAMS,
    serving.ADVERTISE_ADDRESS,
    serving.CERT_FILE,
    serving.KEY_FILE,
    serving.SNI_CERT_KEY,
    serving.MIN_VERSION,
    serving.CIPHER_SUITES,
    serving.SHUTDOWN_DELAY,
    serving.SHUTDOWN_RETRY_AFTER,
    serving.WATCH_TERMINATION,
    serving.ENDPOINT_RECONCILER,
)
