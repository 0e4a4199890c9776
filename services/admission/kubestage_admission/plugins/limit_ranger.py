"""Applies a namespace's LimitRanges: their defaults, and then their bounds."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction

from kubestage import offloop
from kubestage.api import pods
from kubestage.api.objects import Object, dig
from kubestage.api.quantity import format_quantity, parse_quantity
from kubestage.explain import assumed
from kubestage.quota.amounts import Amounts, amounts, pod_total
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import Plugin, mutates, validates
from kubestage_admission.request import CREATE, UPDATE, AdmissionRequest

_ANNOTATION = "kubernetes.io/limit-ranger"
_LISTS = {"containers": "container", "initContainers": "init container"}


class LimitRanger(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._ranges = cluster.mirror("", "limitranges")

    async def _in(self, namespace: str) -> Mapping[str, Object]:
        stored = await self.cluster.all_in(self._ranges, namespace)
        return (
            {**assumed.all_in("LimitRange", namespace), **stored} if assumed.current() else stored
        )

    @mutates("pods", CREATE)
    @mutates("pods/resize", UPDATE)
    async def fill(self, request: AdmissionRequest) -> None:
        if ranges := await self._in(request.namespace):
            await _apply(_fill_from, ranges, request)

    @validates("pods", CREATE)
    @validates("pods/resize", UPDATE)
    @validates("persistentvolumeclaims", CREATE, UPDATE)
    async def check(self, request: AdmissionRequest) -> None:
        if self._ranges.unreadable(request.namespace) and _is_going(request):
            return
        ranges = await self._in(request.namespace)
        if ranges and not _is_going(request):
            await _apply(_hold_to, ranges, request)


async def _apply(
    step: Callable[[list[Object], AdmissionRequest], None],
    ranges: Mapping[str, Object],
    request: AdmissionRequest,
) -> None:
    limits = [each["spec"].get("limits") or [] for each in ranges.values()]
    # Every limit meets every container.
    containers = 1 + sum(len(request.object["spec"].get(key) or ()) for key in _LISTS)
    weight = request.weight + offloop.weigh(limits) * containers

    def each_range() -> None:
        for each in limits:
            offloop.charge(request.weight)
            step(each, request)

    await offloop.run(weight, each_range)


def _fill_from(limits: list[Object], request: AdmissionRequest) -> None:
    if done := list(_fill(request.object["spec"], limits)):
        annotations = request.object["metadata"].setdefault("annotations", {})
        annotations[_ANNOTATION] = f"LimitRanger plugin set: {'; '.join(done)}"


def _hold_to(limits: list[Object], request: AdmissionRequest) -> None:
    problems = {
        problem: None
        for limit in limits
        for used in _measured(request.object["spec"], request.review.kind, limit["type"])
        for problem in _problems(limit, *used)
    }
    if problems:
        listed = ", ".join(problems)
        raise request.forbid(listed if len(problems) == 1 else f"[{listed}]")


def _is_going(request: AdmissionRequest) -> bool:
    return bool(dig(request.old_object, "metadata", "deletionTimestamp"))


def _fill(spec: Object, limits: Iterable[Object]) -> Iterator[str]:
    defaults: dict[str, Object] = {"request": {}, "limit": {}}
    for limit in limits:
        if limit["type"] == "Container":
            defaults["request"] |= limit.get("defaultRequest") or {}
            defaults["limit"] |= limit.get("default") or {}
    for key, noun in _LISTS.items():
        for container in spec.get(key) or ():
            resources = container.setdefault("resources", {})
            for side, values in defaults.items():
                given = resources.get(f"{side}s") or {}
                if missing := sorted(values.keys() - given.keys()):
                    resources[f"{side}s"] = values | given
                    yield f"{', '.join(missing)} {side} for {noun} {container['name']}"


def _measured(spec: Object, kind: str, limited: str) -> Iterator[tuple[Amounts, Amounts]]:
    """The requests and limits of each thing that a type of limit bounds."""
    if kind == limited == "PersistentVolumeClaim":
        requests = amounts(dig(spec, "resources", "requests"))
        yield requests, requests
    elif kind == limited == "Pod":
        yield pod_total(spec, "requests"), pod_total(spec, "limits")
    elif kind == "Pod" and limited == "Container":
        for container in pods.containers(spec, tuple(_LISTS)):
            resources = container.get("resources") or {}
            yield amounts(resources.get("requests")), amounts(resources.get("limits"))


def _problems(limit: Object, requests: Amounts, limits: Amounts) -> Iterator[str]:
    def shown(side: str, amount: Fraction, like: str) -> str:
        return f"but {side} is {format_quantity(amount, like)}"

    per = f"per {limit['type']}"
    claim = limit["type"] == "PersistentVolumeClaim"
    sides = {"request": requests} if claim else {"request": requests, "limit": limits}
    for name, text in (limit.get("min") or {}).items():
        rule, bound = f"minimum {name} usage {per} is {text}", parse_quantity(text)
        if name not in requests:
            yield f"{rule}.  No request is specified"
        elif low := [side for side, given in sides.items() if given.get(name, bound) < bound]:
            yield f"{rule}, {shown(low[0], sides[low[0]][name], text)}"
    for name, text in (limit.get("max") or {}).items():
        rule, bound = f"maximum {name} usage {per} is {text}", parse_quantity(text)
        if name not in limits:
            yield f"{rule}.  No {'request' if claim else 'limit'} is specified"
        elif high := [side for side, given in sides.items() if given.get(name, bound) > bound]:
            yield f"{rule}, {shown(high[-1], sides[high[-1]][name], text)}"
    for name, text in () if claim else (limit.get("maxLimitRequestRatio") or {}).items():
        rule = f"{name} max limit to request ratio {per} is {text}"
        if unset := [side for side, given in sides.items() if not given.get(name)]:
            yield f"{rule}, but no {unset[0]} is specified or {unset[0]} is 0"
        elif (ratio := limits[name] / requests[name]) > parse_quantity(text):
            yield f"{rule}, but provided ratio is {float(ratio):f}"
