from kubestage import flags
from kubestage.flags.shared import EGRESS_FILE

MODES = flags.texts(
    "authorization-mode",
    ("AlwaysAllow",),
    "The authorizers, in order: Node, RBAC, ABAC, Webhook, AlwaysAllow, AlwaysDeny.",
)
CONFIG = flags.text(
    "authorization-config", "", "An AuthorizationConfiguration file, reloaded when it changes."
)
POLICY_FILE = flags.text(
    "authorization-policy-file", "", "ABAC's policies, one JSON object a line."
)
WEBHOOK = flags.text(
    "authorization-webhook-config-file", "", "A kubeconfig for a SubjectAccessReview webhook."
)
WEBHOOK_VERSION = flags.choice(
    "authorization-webhook-version", "v1beta1", ("v1", "v1beta1"), "The version sent to it."
)
ALLOWED_TTL = flags.duration(
    "authorization-webhook-cache-authorized-ttl", 300, "How long it is believed when it allows."
)
REFUSED_TTL = flags.duration(
    "authorization-webhook-cache-unauthorized-ttl", 30, "How long it is believed otherwise."
)

FLAGS = (
    EGRESS_FILE,
    MODES,
    CONFIG,
    POLICY_FILE,
    WEBHOOK,
    WEBHOOK_VERSION,
    ALLOWED_TTL,
    REFUSED_TTL,
)
