"""What an object of each kind uses, under the names that quotas give."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import NamedTuple

from kubestage.api import pods
from kubestage.api.objects import GroupResource, Object, dig
from kubestage.api.quantity import format_quantity, parse_quantity
from kubestage.quota.amounts import add, amounts, is_extended, pod_total

Usage = dict[str, str]

STORAGE_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"

_COMPUTE = ("cpu", "memory", "ephemeral-storage")
_POD_NAMES = {"pods", *(side + name for side in ("", "requests.", "limits.") for name in _COMPUTE)}
_BY_STORAGE_CLASS = ".storageclass.storage.k8s.io/"
_BY_DEVICE_CLASS = ".deviceclass.resource.k8s.io/devices"
_MOST_DEVICES_IN_CLAIM = 32


class Meter(NamedTuple):
    count_name: str
    tracks_more: Callable[[str], bool] = lambda _: False
    measure_more: Callable[[Object], Usage] = lambda _: {}

    def tracked(self, names: Iterable[str]) -> list[str]:
        return sorted(name for name in names if name == self.count_name or self.tracks_more(name))

    def measure(self, obj: Object) -> Usage:
        return {self.count_name: "1"} | self.measure_more(obj)


def _tracks_pod(name: str) -> bool:
    bare = name.removeprefix("requests.")
    return (
        name in _POD_NAMES or bare.startswith("hugepages-") or (bare != name and is_extended(bare))
    )


def _pod(pod: Object) -> Usage:
    spec, status = pod["spec"], pod.get("status") or {}
    if status.get("phase") in ("Succeeded", "Failed"):
        return {}
    usage, overhead = {"pods": "1"}, amounts(spec.get("overhead"))
    for side in ("requests", "limits"):
        # A sum is written in the units of its first part.
        units = dict(spec.get("overhead") or {})
        for part in (*reversed(pods.containers(spec, ("containers", "initContainers"))), spec):
            units |= dig(part, "resources", side) or {}
        total = pod_total(spec, side, status)
        extra = {k: v for k, v in overhead.items() if side == "requests" or total.get(k)}
        for name, amount in add(total, extra).items():
            names = (f"{side}.{name}", name) if side == "requests" else (f"{side}.{name}",)
            text = format_quantity(amount, units.get(name, "1"))
            usage |= dict.fromkeys(filter(_tracks_pod, names), text)
    return usage


def _service(service: Object) -> Usage:
    spec = service["spec"]
    ports = spec.get("ports") or [] if spec.get("type") in ("NodePort", "LoadBalancer") else []
    if spec.get("allocateLoadBalancerNodePorts") is False:
        ports = [port for port in ports if port.get("nodePort")]
    return {
        "services": "1",
        "services.nodeports": str(len(ports)),
        "services.loadbalancers": str(int(spec.get("type") == "LoadBalancer")),
    }


def storage_class_of(claim: Object) -> str:
    named = claim["spec"].get("storageClassName", "")
    return str(pods.annotations_of(claim).get(STORAGE_CLASS_ANNOTATION, named))


def _tracks_claim(name: str) -> bool:
    return name.split(_BY_STORAGE_CLASS)[-1] in ("persistentvolumeclaims", "requests.storage")


def _claim(claim: Object) -> Usage:
    usage = {"persistentvolumeclaims": "1"}
    if asked := dig(claim, "spec", "resources", "requests", "storage"):
        allocated = dig(claim, "status", "allocatedResources", "storage") or "0"
        size = max(asked, allocated, key=parse_quantity)
        usage["requests.storage"] = format_quantity(math.ceil(parse_quantity(size)), size)
    if name := storage_class_of(claim):
        usage |= {name + _BY_STORAGE_CLASS + key: text for key, text in usage.items()}
    return usage


def _devices(claim: Object) -> Usage:
    """Of alternatives, each class is charged the most that could be taken from it."""
    total: Counter[str] = Counter()
    for request in dig(claim, "spec", "devices", "requests") or ():
        most: Counter[str] = Counter()
        for each in request.get("firstAvailable") or [request.get("exactly") or request]:
            takes_all = each.get("allocationMode") == "All"
            count = _MOST_DEVICES_IN_CLAIM if takes_all else each.get("count", 1)
            most |= Counter({each.get("deviceClassName", ""): count})
        total += most
    return {name + _BY_DEVICE_CLASS: str(count) for name, count in total.items()}


_DETAILED: dict[str, tuple[Callable[[str], bool], Callable[[Object], Usage]]] = {
    "pods": (_tracks_pod, _pod),
    "services": (lambda name: name.partition(".")[0] == "services", _service),
    "persistentvolumeclaims": (_tracks_claim, _claim),
    "resourceclaims.resource.k8s.io": (lambda name: name.endswith(_BY_DEVICE_CLASS), _devices),
}


def meter_for(resource: GroupResource) -> Meter:
    name = str(resource)
    if name in ("configmaps", "resourcequotas", "replicationcontrollers", "secrets"):
        return Meter(f"count/{name}", lambda other: other == name, lambda _: {name: "1"})
    return Meter(f"count/{name}", *_DETAILED.get(name, ()))


def growth(new: Usage, old: Usage) -> Usage:
    """Only increases are charged. The quota controller gives back the rest."""
    grown: dict[str, Fraction] = {
        name: parse_quantity(text) - parse_quantity(old.get(name, "0"))
        for name, text in new.items()
    }
    return {name: format_quantity(more, new[name]) for name, more in grown.items() if more > 0}
