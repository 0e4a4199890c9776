"""Controllers for a server that has no controller manager."""

from kubestage import flags

BUILTIN_CONTROLLERS = flags.boolean(
    "builtin-controllers",
    False,
    "Make default service accounts, empty deleted namespaces, collect dependents, aggregate "
    "roles and count quotas. Not for use beside kube-controller-manager.",
)
