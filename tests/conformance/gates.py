"""Every gate that may be changed, changed at once."""

from kubestage.flags import gates

_CHANGEABLE = sorted({*gates.SUPPORTED, *gates.OF_OTHER_COMPONENTS} - {*gates.facts()["locked"]})


def gates_flag(how):
    """`on`, `off` or `flipped`. Those that kube-apiserver does not read are changed too."""
    wanted = {"on": lambda _: True, "off": lambda _: False, "flipped": lambda usual: not usual}[how]
    return "--feature-gates=" + ",".join(f"{n}={wanted(gates.USUAL[n])}" for n in _CHANGEABLE)
