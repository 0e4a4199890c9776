"""What containers and pods request: the rules, the sums, and the class of service."""

from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage.api.quantity import format_quantity, parse_quantity
from kubestage.quota.amounts import amounts as parse_amounts
from kubestage.quota.amounts import peak_use
from kubestage_registry.kinds.pods.parts import RUNNING_LISTS, containers
from kubestage_registry.rules import Errors, Rule, dns_label, first_of, under
from kubestage_registry.rules.resources import (
    HUGE_PAGES,
    container_resource_name,
    is_native,
    resource_list,
    resource_name,
)

Amounts = Mapping[str, str]
_Pairs = tuple[tuple[str, str], ...]

COMPUTE = ("cpu", "memory")
_MOST_REMEMBERED = 8
_LONGEST_REMEMBERED = 512


def is_pod_level(name: str) -> bool:
    return name in COMPUTE or name.startswith(HUGE_PAGES)


def can_overcommit(name: str) -> bool:
    return is_native(name) and not name.startswith(HUGE_PAGES)


def _whole_pages(name: str, amount: str) -> bool:
    try:
        size = parse_quantity(name.removeprefix(HUGE_PAGES))
    except ValueError:
        return False
    return size > 0 and size.denominator == 1 and -(-parse_quantity(amount) // 1) % size == 0


def _amount_errors(limits: Amounts, requests: Amounts, valid_list: Rule) -> Errors:
    for side, amounts in (("limits", limits), ("requests", requests)):
        yield from under(side, valid_list(amounts))
        for name, amount in amounts.items():
            if name.startswith(HUGE_PAGES) and not _whole_pages(name, amount):
                yield FieldError.invalid(f"{side}[{name}]", amount, "must be whole pages")
    for name, request in requests.items():
        limit, elastic = limits.get(name), can_overcommit(name)
        if limit is None:
            if not elastic:
                yield FieldError.required("limits", f"must be set for {name}")
        elif not elastic and parse_quantity(request) != parse_quantity(limit):
            yield FieldError.invalid(
                "requests", request, f"must be equal to {name} limit of {limit}"
            )
        elif parse_quantity(request) > parse_quantity(limit):
            why = f"must be less than or equal to {name} limit of {limit}"
            yield FieldError.invalid("requests", request, why)
    named = {*limits, *requests}
    if named.isdisjoint(COMPUTE) and any(name.startswith(HUGE_PAGES) for name in named):
        yield FieldError.forbidden("", "HugePages require cpu or memory")


def _requirements(name_rule: Rule) -> Rule:
    valid_list = resource_list(name_rule)

    # Exact arithmetic is slow, and a cluster's pods ask for the same few sizes.
    @lru_cache(1024)
    def remembered(limits: _Pairs, requests: _Pairs) -> tuple[FieldError, ...]:
        return tuple(_amount_errors(dict(limits), dict(requests), valid_list))

    def check(resources: Object) -> tuple[FieldError, ...]:
        if not resources:
            return ()
        limits = tuple(resources.get("limits", {}).items())
        requests = tuple(resources.get("requests", {}).items())
        pairs = limits + requests
        is_short = len(pairs) <= _MOST_REMEMBERED and len(repr(pairs)) <= _LONGEST_REMEMBERED
        return (remembered if is_short else remembered.__wrapped__)(limits, requests)

    return check


def _pod_level_name(name: str) -> Errors:
    if not is_pod_level(name):
        yield FieldError.not_supported("", name, (*COMPUTE, HUGE_PAGES))


container_requirements = _requirements(container_resource_name)
_pod_requirements = _requirements(first_of(resource_name, _pod_level_name))


def overhead(amounts: Amounts) -> Errors:
    yield from container_requirements({"limits": amounts})


def claim_names(spec: Object) -> set[str]:
    return {claim["name"] for claim in spec.get("resourceClaims", ())}


def claim_errors(claims: list[Object], spec: Object, declared: set[str] | None = None) -> Errors:
    """A container's uses of the claims that its pod declares, which a caller may have named."""
    declared = claim_names(spec) if declared is None else declared
    used: dict[str, set[str]] = {}
    for index, claim in enumerate(claims):
        name, request = claim["name"], claim.get("request", "")
        if not name:
            yield FieldError.required(f"[{index}]")
            continue
        requests = used.setdefault(name, set())
        if requests and (not request or "" in requests or request in requests):
            yield FieldError.duplicate(f"[{index}]", f"{name}/{request}".rstrip("/"))
        if request and "" not in requests:
            yield from under(f"[{index}].request", dns_label(request))
        requests.add(request)
        if name not in declared:
            yield FieldError.not_found(f"[{index}]", name)


def container_totals(spec: Object, side: str) -> dict[str, str]:
    """The most that a pod's containers request (or are limited to) at any one time."""
    styles: dict[str, str] = {}
    for container in containers(spec, RUNNING_LISTS[::-1]):
        for name, amount in container["resources"].get(side, {}).items():
            styles.setdefault(name, amount)
    peak = peak_use(spec, lambda container: parse_amounts(container["resources"].get(side)))
    return {name: format_quantity(peak[name], style) for name, style in styles.items()}


def _exceeds(amount: str, bounds: Amounts, name: str) -> bool:
    return name in bounds and parse_quantity(amount) > parse_quantity(bounds[name])


def pod_level_errors(spec: Object) -> Errors:
    """With paths from `spec.resources`."""
    resources = spec["resources"]
    if spec.get("os", {}).get("name") == "windows":
        yield FieldError.forbidden("", "may not be set for a windows pod")
        return
    if "claims" in resources:
        yield FieldError.forbidden("claims", "claims may not be set for Resources at pod-level")
        yield from under("claims", claim_errors(resources["claims"], spec))
    yield from _pod_requirements(resources)
    for side in ("requests", "limits"):
        for name, total in container_totals(spec, side).items():
            summed = side == "requests" or name.startswith(HUGE_PAGES)
            if summed and _exceeds(total, resources.get(side, {}), name):
                why = f"must be at least the containers' {side}, which come to {total}"
                yield FieldError.invalid(f"{side}[{name}]", resources[side][name], why)
    for index, container in enumerate(spec.get("containers") or ()):
        for name, limit in container["resources"].get("limits", {}).items():
            if _exceeds(limit, resources.get("limits", {}), name):
                why = f"must be less than or equal to pod limits of {resources['limits'][name]}"
                yield FieldError.invalid(f"containers[{index}][{name}].limits", limit, why)


def has_pod_level(spec: Object) -> bool:
    resources = spec.get("resources", {})
    return any(map(is_pod_level, (*resources.get("requests", ()), *resources.get("limits", ()))))


def _positive(amounts: Amounts | None) -> dict[str, str]:
    if not amounts:
        return {}
    return {name: amounts[name] for name in COMPUTE if parse_quantity(amounts.get(name, "0")) > 0}


def _sum(lists: list[dict[str, str]], name: str) -> Fraction:
    return sum((parse_quantity(each.get(name, "0")) for each in lists), Fraction())


def qos_class(spec: Object) -> str:
    holders = [spec] if "resources" in spec else containers(spec, RUNNING_LISTS)
    requests = [_positive(each["resources"].get("requests")) for each in holders]
    limits = [_positive(each["resources"].get("limits")) for each in holders]
    if not any(requests) and not any(limits):
        return "BestEffort"
    if any(len(each) < len(COMPUTE) for each in limits):
        return "Burstable"
    equal = requests == limits or all(
        _sum(requests, name) == _sum(limits, name) for name in COMPUTE
    )
    return "Guaranteed" if equal else "Burstable"
