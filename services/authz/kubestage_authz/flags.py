from kubestage import flags

MODES = flags.texts(
    "authorization-mode",
    ("AlwaysAllow",),
    "The authorizers, in order: Node, RBAC, ABAC, Webhook, AlwaysAllow, AlwaysDeny.",
)
