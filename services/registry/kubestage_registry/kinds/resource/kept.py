"""Rules for the gated fields of a slice, which are dropped first while their gates are off."""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import partial

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage.api.quantity import parse_quantity
from kubestage_registry import rules as r
from kubestage_registry.kinds.resource.shared import items
from kubestage_registry.rules.placement import node_selector

taint = r.fields(
    key=r.qualified_name,
    value=r.label_value,
    effect=r.required(r.one_of("NoExecute", "NoSchedule")),
)
_counters = r.required(r.entries(r.dns_label), empty=(None, {}))
counter_sets = r.all_of(
    r.unique("name"), items(32, r.fields(name=r.required(r.dns_label), counters=_counters))
)
_conditions = r.all_of(r.unique(), items(4, r.qualified_name))
_CONDITION_LISTS = {"bindingConditions", "bindingFailureConditions"}
_PLACES = ("nodeName", "nodeSelector", "allNodes")


def _policy_errors(policy: Object, capacity: str) -> r.Errors:
    values, span = policy.get("validValues"), policy.get("validRange")
    if values and span is not None:
        yield FieldError.forbidden("", "may not have both validValues and validRange")
    elif (values or span is not None) and policy.get("default") is None:
        yield FieldError.required("default", "is needed with validValues or validRange")
    elif values:
        yield from r.under("validValues", _value_errors(values, policy["default"], capacity))
    elif span is not None:
        yield from r.under("validRange", _range_errors(span, policy["default"], capacity))


def _value_errors(values: list[str], default: str, capacity: str) -> r.Errors:
    amounts = list(map(parse_quantity, values))
    yield from r.all_of(r.unique(), items(10))(values)
    for index, amount in enumerate(amounts):
        if amount > parse_quantity(capacity) or (index and amount < amounts[index - 1]):
            why = "must ascend, within the capacity"
            yield FieldError.invalid(f"[{index}]", values[index], why)
    if parse_quantity(default) not in amounts:
        yield FieldError.invalid("", values, "must hold the default")


def _range_errors(span: Object, default: str, capacity: str) -> r.Errors:
    if span.get("min") is None:
        yield FieldError.required("min")
        return
    low, usual, whole = map(parse_quantity, (span["min"], default, capacity))
    high = parse_quantity(span["max"]) if "max" in span else None
    if low > min(usual, whole):
        yield FieldError.invalid("min", span["min"], "may not pass the default or the capacity")
    if high is not None and not max(low, usual) <= high <= whole:
        why = "must be at least min and the default, and within the capacity"
        yield FieldError.invalid("max", span["max"], why)
    if "step" in span:
        step, stops = parse_quantity(span["step"]), (usual, low if high is None else high)
        # Steps are counted in whole units.
        is_uneven = not step or any((_whole(each) - _whole(low)) % _whole(step) for each in stops)
        if is_uneven or low + step > whole:
            yield FieldError.invalid("step", span["step"], "must lead from min to default and max")


def _whole(amount: Fraction) -> int:
    return math.ceil(amount) if amount > 0 else math.floor(amount)


def _sharing_errors(device: Object) -> r.Errors:
    for name, capacity in device.get("capacity", {}).items():
        if (policy := capacity.get("requestPolicy")) is not None:
            path = f"capacity[{name}].requestPolicy"
            if not device.get("allowMultipleAllocations"):
                yield FieldError.forbidden(path, "needs allowMultipleAllocations")
            else:
                yield from r.under(path, _policy_errors(policy, capacity["value"]))


def _binding_errors(device: Object) -> r.Errors:
    if len(missing := _CONDITION_LISTS - device.keys()) == 1:
        yield FieldError.invalid(missing.pop(), None, "the two lists of conditions go together")


binding = r.fields(_binding_errors, **dict.fromkeys(_CONDITION_LISTS, _conditions))
device = r.fields(
    _sharing_errors,
    binding,
    taints=items(4, taint),
    consumesCounters=r.all_of(
        r.unique("counterSet"),
        r.each(r.fields(counterSet=r.required(r.dns_label), counters=_counters)),
    ),
)


_place = r.fields(
    nodeName=r.first_of(r.must(bool, "must be left out rather than empty"), r.dns_subdomain),
    nodeSelector=node_selector,
    allNodes=r.must(bool, "must be left out rather than false"),
)


def _place_errors(device: Object, is_its_own: bool) -> r.Errors:
    why = f"has one of {', '.join(_PLACES)} with perDeviceNodeSelection, and none without"
    if not is_its_own:
        if not device.keys().isdisjoint(_PLACES):
            yield FieldError.invalid("", None, why)
        return
    yield from _place(device)
    if (count := sum(device.get(key) not in (None, "", False) for key in _PLACES)) != 1:
        yield FieldError.invalid("", None, why) if count else FieldError.required("", why)


def _use_errors(use: Object, sets: Mapping[str, Object]) -> r.Errors:
    if use["counterSet"] not in sets:
        yield FieldError.invalid("counterSet", use["counterSet"], "must be in sharedCounters")
        return
    for name in (use.get("counters") or {}).keys() - sets[use["counterSet"]].keys():
        yield FieldError.invalid("counters", name, "must be a counter of that set")


def partition_errors(spec: Object) -> r.Errors:
    """Devices say where they are only if the slice does not, and use only its counters."""
    sets = {each["name"]: each.get("counters") or {} for each in spec.get("sharedCounters", ())}
    rule = r.fields(
        partial(_place_errors, is_its_own=bool(spec.get("perDeviceNodeSelection"))),
        consumesCounters=r.each(partial(_use_errors, sets=sets)),
    )
    yield from r.under("devices", r.each(rule)(spec.get("devices") or ()))
