from kubestage import flags
from kubestage.flags.shared import EGRESS_FILE

ENABLE = flags.texts(
    "enable-admission-plugins", (), "Admission plugins to run besides the default ones."
)
DISABLE = flags.texts("disable-admission-plugins", (), "Default admission plugins not to run.")
ONLY = flags.texts(
    "admission-control", (), "The built-in admission plugins to run, in place of the default ones."
)
CONFIG_FILE = flags.text(
    "admission-control-config-file", "", "An AdmissionConfiguration, with the plugins' settings."
)
PYTHON_FILES = flags.texts(
    "admission-python-files", (), "Python files whose admission plugins join the chain."
)
NOT_READY_SECONDS = flags.integer(
    "default-not-ready-toleration-seconds", 300, "How long a pod stays on a node that is not ready."
)
UNREACHABLE_SECONDS = flags.integer(
    "default-unreachable-toleration-seconds", 300, "How long a pod stays on an unreachable node."
)
AGGREGATOR_ROUTING = flags.boolean(
    "enable-aggregator-routing", False, "Call a Service at its endpoints, not at its ClusterIP."
)

FLAGS = (
    EGRESS_FILE,
    ENABLE,
    DISABLE,
    ONLY,
    CONFIG_FILE,
    PYTHON_FILES,
    NOT_READY_SECONDS,
    UNREACHABLE_SECONDS,
    AGGREGATOR_ROUTING,
)
