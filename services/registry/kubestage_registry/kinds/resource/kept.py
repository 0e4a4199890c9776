"""Rules for the gated fields of a slice, which are dropped first while their gates are off."""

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
        amounts = list(map(parse_quantity, values))
        if amounts != sorted(set(amounts)) or amounts[-1] > parse_quantity(capacity):
            yield FieldError.invalid("validValues", values, "must ascend, within the capacity")
        if parse_quantity(policy["default"]) not in amounts:
            yield FieldError.invalid("validValues", values, "must hold the default")
    elif span is not None:
        yield from r.under("validRange", _range_errors(span, policy["default"], capacity))


def _range_errors(span: Object, default: str, capacity: str) -> r.Errors:
    if span.get("min") is None:
        yield FieldError.required("min")
        return
    bounds = (span["min"], default, span.get("max", capacity), capacity)
    low, usual, high, whole = map(parse_quantity, bounds)
    if not low <= usual <= high <= whole:
        yield FieldError.invalid("", span, "must hold the default, and be within the capacity")
    if step := parse_quantity(span.get("step", "0")):
        uneven = (usual - low) % step or ("max" in span and (high - low) % step)
        if uneven or low + step > whole:
            yield FieldError.invalid("step", span["step"], "must lead from min to default and max")


def _sharing_errors(device: Object) -> r.Errors:
    for name, capacity in device.get("capacity", {}).items():
        if (policy := capacity.get("requestPolicy")) is not None:
            path = f"capacity[{name}].requestPolicy"
            if not device.get("allowMultipleAllocations"):
                yield FieldError.forbidden(path, "needs allowMultipleAllocations")
            yield from r.under(path, _policy_errors(policy, capacity["value"]))


def _binding_errors(device: Object) -> r.Errors:
    if len(missing := _CONDITION_LISTS - device.keys()) == 1:
        yield FieldError.invalid(missing.pop(), None, "the two lists of conditions go together")


device = r.fields(
    _sharing_errors,
    _binding_errors,
    taints=items(4, taint),
    consumesCounters=r.all_of(
        r.unique("counterSet"),
        r.each(r.fields(counterSet=r.required(r.dns_label), counters=_counters)),
    ),
    nodeName=r.dns_subdomain,
    nodeSelector=node_selector,
    allNodes=r.must(bool, "must be left out rather than false"),
    **dict.fromkeys(_CONDITION_LISTS, _conditions),
)


def partition_errors(spec: Object) -> r.Errors:
    """Devices say where they are only if the slice does not, and use only its counters."""
    sets = {each["name"]: each.get("counters") or {} for each in spec.get("sharedCounters", ())}
    places = int(bool(spec.get("perDeviceNodeSelection")))
    for index, each in enumerate(spec.get("devices") or ()):
        if sum(key in each for key in _PLACES) != places:
            why = f"has one of {', '.join(_PLACES)} with perDeviceNodeSelection, and none without"
            yield FieldError.invalid(f"devices[{index}]", None, why)
        for position, use in enumerate(each.get("consumesCounters", ())):
            if not (use.get("counters") or {}).keys() <= sets.get(use["counterSet"], {}).keys():
                path = f"devices[{index}].consumesCounters[{position}]"
                yield FieldError.invalid(path, use["counterSet"], "must be in sharedCounters")
