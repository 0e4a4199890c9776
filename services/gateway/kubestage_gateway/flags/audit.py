from typing import NamedTuple

from kubestage import flags
from kubestage.flags import Flag

POLICY = flags.text("audit-policy-file", "", "Which requests are audited, and in how much detail.")

LOG_PATH = flags.text("audit-log-path", "", "The file that events go to; `-` is standard output.")
LOG_FORMAT = flags.choice("audit-log-format", "json", ("json", "legacy"), "How they are written.")
LOG_MAX_SIZE = flags.integer("audit-log-maxsize", 0, "Megabytes before a new file; 0 means 100.")
LOG_MAX_AGE = flags.integer("audit-log-maxage", 0, "Days that old files are kept; 0 is for ever.")
LOG_MAX_BACKUPS = flags.integer("audit-log-maxbackup", 0, "How many old files are kept; 0 is all.")
LOG_COMPRESS = flags.boolean("audit-log-compress", False, "Compress old files with gzip.")

WEBHOOK = flags.text(
    "audit-webhook-config-file", "", "A kubeconfig for a server that takes events."
)
WEBHOOK_BACKOFF = flags.duration(
    "audit-webhook-initial-backoff", 10, "The pause before a failed batch is first sent again."
)
OLD_WEBHOOK_BACKOFF = flags.duration(
    "audit-webhook-batch-initial-backoff", 10, "The older name of --audit-webhook-initial-backoff."
)


class Delivery(NamedTuple):
    """The flags that each backend has."""

    mode: Flag[str]
    buffer_size: Flag[int]
    batch_size: Flag[int]
    batch_wait: Flag[float]
    throttle: Flag[bool]
    throttle_rate: Flag[float]
    throttle_burst: Flag[int]
    truncate: Flag[bool]
    largest_event: Flag[int]
    largest_batch: Flag[int]
    version: Flag[str]


def _delivery(name: str, mode: str, size: int, wait: float, rate: float, burst: int) -> Delivery:
    modes, version = ("batch", "blocking", "blocking-strict"), "audit.k8s.io/v1"
    batch, truncate = f"audit-{name}-batch", f"audit-{name}-truncate"
    return Delivery(
        flags.choice(f"audit-{name}-mode", mode, modes, f"One of {', '.join(modes)}."),
        flags.integer(f"{batch}-buffer-size", 10000, "Events that may wait; more are dropped."),
        flags.integer(f"{batch}-max-size", size, "The most events in a batch."),
        flags.duration(f"{batch}-max-wait", wait, "How long a batch waits to fill."),
        flags.boolean(f"{batch}-throttle-enable", bool(rate), "Limit the rate of batches."),
        flags.number(f"{batch}-throttle-qps", rate, "Batches a second, on average."),
        flags.integer(f"{batch}-throttle-burst", burst, "Batches that may go at once."),
        flags.boolean(f"{truncate}-enabled", False, "Apply the two limits of size."),
        flags.integer(f"{truncate}-max-event-size", 102400, "Larger events lose their objects."),
        flags.integer(f"{truncate}-max-batch-size", 10 << 20, "Larger batches are split."),
        flags.choice(f"audit-{name}-version", version, (version,), "The events' API version."),
    )


TO_LOG = _delivery("log", "blocking", 1, 0, 0, 0)
TO_WEBHOOK = _delivery("webhook", "batch", 400, 30, 10, 15)
