"""`--feature-gates`. The server behaves as kube-apiserver does with every gate at its default."""

import difflib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from kubestage.flags.declare import Flag, boolean, pairs

DEFAULTS = Path(__file__).with_name("gates.json")

# The API of these is switched by --runtime-config alone.
FOLLOW_RUNTIME_CONFIG = ("MutatingAdmissionPolicy",)
# Operators give every component one list. An API server reads no gate whose name starts so.
OF_OTHER_COMPONENTS = (
    "CPUManager",
    "EventedPLEG",
    "GracefulNodeShutdown",
    "ImageMaximumGCAge",
    "KubeletCrashLoopBackOffMax",
    "KubeletInUserNamespace",
    "KubeletPodResources",
    "MemoryQoS",
    "NodeLogQuery",
    "QOSReserved",
    "RotateKubeletServerCertificate",
    "Scheduler",
    "TopologyManager",
    "Win",
)


def _read(values: Sequence[str]) -> Mapping[str, bool]:
    defaults: dict[str, bool] = json.loads(DEFAULTS.read_bytes())
    gates = {}
    for key, text in pairs("", "").read(values).items():
        name = key.removeprefix("kube:").removeprefix(":")
        if name not in defaults:
            close = difflib.get_close_matches(name, defaults, n=1)
            raise ValueError(
                f"unknown gate {name}" + (f"; did you mean {close[0]}?" if close else "")
            )
        try:
            gates[name] = boolean(name, False, "").read([text])
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        is_free = name in FOLLOW_RUNTIME_CONFIG or name.startswith(OF_OTHER_COMPONENTS)
        if gates[name] != defaults[name] and not is_free:
            default = json.dumps(defaults[name])
            raise ValueError(f"{name} is supported only at its default, {default}")
    return gates


FEATURE_GATES: Flag[Mapping[str, bool]] = Flag(
    "feature-gates", {}, "NAME=true|false. Most gates are accepted only at their default.", _read
)
