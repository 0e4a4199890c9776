"""kube-apiserver's admission metrics, under its names."""

from prometheus_client import Counter, Histogram

from kubestage.meters import Spread

_BUCKETS = (0.005, 0.025, 0.1, 0.5, 1.0, 2.5)

PLUGIN_SECONDS = Spread(
    "apiserver_admission_controller_admission_duration_seconds",
    "Time in one admission plugin.",
    ("name", "type", "operation", "rejected"),
    buckets=_BUCKETS,
    dated=True,
)
PHASE_SECONDS = Spread(
    "apiserver_admission_step_admission_duration_seconds",
    "Time in all mutating, or all validating, plugins.",
    ("type", "operation", "rejected"),
    buckets=_BUCKETS,
    dated=True,
)
WEBHOOK_SECONDS = Histogram(
    "apiserver_admission_webhook_admission_duration_seconds",
    "Time in one webhook.",
    ("name", "type", "operation", "rejected"),
    buckets=(*_BUCKETS, 10, 25),
)
WEBHOOK_CALLS = Counter(
    "apiserver_admission_webhook_request_total",
    "Calls to a webhook, by their outcome.",
    ("name", "type", "operation", "code", "rejected"),
)
WEBHOOK_REJECTIONS = Counter(
    "apiserver_admission_webhook_rejection_count",
    "Requests that a webhook denied, or that failed because of it.",
    ("name", "type", "operation", "error_type", "rejection_code"),
)
WEBHOOK_FAILED_OPEN = Counter(
    "apiserver_admission_webhook_fail_open_count",
    "Requests that went on although a webhook failed.",
    ("name", "type"),
)
CONDITION_EXCLUSIONS = Counter(
    "apiserver_admission_match_condition_exclusions_total",
    "Requests that a match condition kept from a webhook.",
    ("name", "kind", "type", "operation"),
)
CONDITION_ERRORS = Counter(
    "apiserver_admission_match_condition_evaluation_errors_total",
    "Match conditions that could not be evaluated.",
    ("name", "kind", "type", "operation"),
)
POLICY_CHECKS = Counter(
    "apiserver_validating_admission_policy_check_total",
    "Failed validations of a policy, by what its binding did about them.",
    ("policy", "policy_binding", "error_type", "enforcement_action"),
)
POLICY_SECONDS = Histogram(
    "apiserver_validating_admission_policy_check_duration_seconds",
    "Time to evaluate a policy for one binding.",
    ("policy", "policy_binding", "error_type", "enforcement_action"),
    buckets=(5e-7, 0.0001, 0.001, 0.01, 0.1, 1.0),
)
