"""Arithmetic on lists of compute resources."""

from collections.abc import Callable, Mapping
from fractions import Fraction

from kubestage.api.objects import Object, dig
from kubestage.api.quantity import parse_quantity

Amounts = dict[str, Fraction]

_ZERO = Fraction(0)


def amounts(quantities: Mapping[str, str] | None) -> Amounts:
    return {name: parse_quantity(text) for name, text in (quantities or {}).items()}


def add(one: Amounts, other: Amounts) -> Amounts:
    return {name: one.get(name, _ZERO) + other.get(name, _ZERO) for name in one | other}


def larger(one: Amounts, other: Amounts) -> Amounts:
    return {name: max(one.get(name, _ZERO), other.get(name, _ZERO)) for name in one | other}


def is_extended(name: str) -> bool:
    return "/" in name and "kubernetes.io/" not in name and not name.startswith("requests.")


def pod_total(spec: Object, side: str, status: Object | None = None) -> Amounts:
    """The most of its `requests` or `limits` that a pod holds at once, less its overhead.

    With a status, a container that is being resized counts at the larger of its two sizes.
    """
    running = {
        each["name"]: amounts(dig(each, "resources", side))
        for key in ("containerStatuses", "initContainerStatuses")
        for each in (status or {}).get(key) or ()
    }

    def size(container: Object) -> Amounts:
        return larger(
            amounts(dig(container, "resources", side)), running.get(container["name"], {})
        )

    return peak_use(spec, size) | amounts(dig(spec, "resources", side))


def peak_use(spec: Object, size: Callable[[Object], Amounts]) -> Amounts:
    """Init containers run one by one, beside the sidecars before them. The rest run together."""
    running: Amounts = {}
    peak: Amounts = {}
    for container in spec.get("initContainers") or ():
        for name, amount in size(container).items():
            with_sidecars = running.get(name, _ZERO) + amount
            peak[name] = max(peak.get(name, with_sidecars), with_sidecars)
            if container.get("restartPolicy") == "Always":
                running[name] = with_sidecars
    for container in spec.get("containers") or ():
        for name, amount in size(container).items():
            running[name] = running.get(name, _ZERO) + amount
    return peak | {name: max(total, peak.get(name, total)) for name, total in running.items()}
