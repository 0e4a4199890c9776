"""LimitRanges and ResourceQuotas."""

import uuid
from collections.abc import Iterator
from fractions import Fraction

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage.api.quantity import parse_quantity
from kubestage_registry import rules as r
from kubestage_registry.api import Api
from kubestage_registry.rules import resources
from kubestage_registry.rules.defaults import defaults, for_each
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.meta import SET_OPERATORS
from kubestage_registry.rules.resources import HUGE_PAGES, round_resources
from kubestage_registry.rules.tables import AGE, NAME, column
from kubestage_registry.strategy import Create, Delete, Table, Update, Write, keep_spec

_BOUNDS = ("max", "min", "default", "defaultRequest", "maxLimitRequestRatio")
# The first may not be above the second, and the third is where that is reported.
_ORDERS = (
    ("min", "max", "min"),
    ("min", "defaultRequest", "defaultRequest"),
    ("defaultRequest", "max", "defaultRequest"),
    ("defaultRequest", "default", "defaultRequest"),
    ("min", "default", "default"),
    ("default", "max", "default"),
)


def _limit_defaults(limit: Object) -> None:
    if limit.get("type") == "Container":
        inherited = (("default", "max"), ("defaultRequest", "default"), ("defaultRequest", "min"))
        for target, source in inherited:
            if source in limit:
                limit[target] = limit[source] | limit.get(target, {})
    for key in _BOUNDS:
        round_resources(limit.get(key, {}))


def _bound_errors(name: str, amounts: dict[str, Fraction]) -> Iterator[tuple[str, str]]:
    for low, high, blamed in _ORDERS:
        if low in amounts and high in amounts and amounts[low] > amounts[high]:
            yield blamed, f"`{low}` may not be greater than `{high}`"
    if (ratio := amounts.get("maxLimitRequestRatio")) is not None:
        if ratio < 1:
            yield "maxLimitRequestRatio", "may not be less than 1"
        if amounts.get("min") and "max" in amounts and ratio > amounts["max"] / amounts["min"]:
            yield "maxLimitRequestRatio", "may not be greater than `max` divided by `min`"
    exact = not resources.is_native(name) or name.startswith(HUGE_PAGES)
    if exact and len({amounts[k] for k in ("default", "defaultRequest") if k in amounts}) > 1:
        yield "defaultRequest", f"must equal `default`, since {name} cannot be overcommitted"


def _limit_errors(limit: Object) -> r.Errors:
    type_, bounds = limit["type"], {key: limit[key] for key in _BOUNDS if key in limit}
    for key in ("default", "defaultRequest") if type_ == "Pod" else ():
        if bounds.pop(key, None):
            yield FieldError.forbidden(key, "may not be specified when `type` is 'Pod'")
    has_storage = any("storage" in bounds.get(key, ()) for key in ("min", "max"))
    if type_ == "PersistentVolumeClaim" and not has_storage:
        yield FieldError.required("limits", "either `min` or `max` must have storage")
    of_pods = type_ in ("Pod", "Container")
    name_rule = resources.container_resource_name if of_pods else resources.resource_name
    for key, amounts in bounds.items():
        yield from r.under(key, r.entries(name_rule)(amounts))
    for name in sorted({name for amounts in bounds.values() for name in amounts}):
        values = {key: parse_quantity(each[name]) for key, each in bounds.items() if name in each}
        for key, why in _bound_errors(name, values):
            yield FieldError.invalid(f"{key}[{name}]", bounds[key][name], why)


_limit_type = r.first_of(
    r.qualified_name,
    r.must(
        lambda name: "/" in name or name in ("Pod", "Container", "PersistentVolumeClaim"),
        "must be a standard limit type or have a domain",
    ),
)
_LIMITS = r.fields(
    spec=r.fields(
        limits=r.all_of(r.unique("type"), r.each(r.fields(_limit_errors, type=_limit_type)))
    )
)


def _name_at_random(limit_range: Object, write: Write) -> None:
    write.name = limit_range["metadata"].setdefault("name", str(uuid.uuid4()))


LIMIT_RANGE = kind(
    _LIMITS,
    create=Create(_name_at_random, _LIMITS),
    defaults=defaults(spec=defaults(limits=for_each(_limit_defaults))),
    create_on_update=True,
)

_COMPUTE = {f"{side}{name}" for side in ("", "requests.", "limits.") for name in ("cpu", "memory")}
# The standard resources that each scope can count.
_SCOPES = {
    "BestEffort": {"pods"},
    "VolumeAttributesClass": {"persistentvolumeclaims", "requests.storage"},
} | dict.fromkeys(
    (
        "Terminating",
        "NotTerminating",
        "NotBestEffort",
        "PriorityClass",
        "CrossNamespacePodAffinity",
    ),
    _COMPUTE | {"pods"},
)
_OPPOSITES = ({"BestEffort", "NotBestEffort"}, {"Terminating", "NotTerminating"})


def _is_standard(name: str) -> bool:
    return "/" not in name and name != "storage" and not resources.resource_name(name)


def _scope_errors(spec: Object, scopes: list[str], each_path: str, all_path: str) -> r.Errors:
    counted = set(filter(_is_standard, spec.get("hard", ())))
    for scope in scopes:
        if scope not in _SCOPES:
            yield FieldError.invalid(each_path, scope, "unsupported scope")
        elif not counted <= _SCOPES[scope]:
            yield FieldError.invalid(all_path, scope, "unsupported scope applied to resource")
    if any(pair <= set(scopes) for pair in _OPPOSITES):
        yield FieldError.invalid(all_path, scopes, "conflicting scopes")


def _scopes_errors(spec: Object) -> r.Errors:
    yield from _scope_errors(spec, spec.get("scopes", []), "scopes", "scopes")
    path = "scopeSelector.matchExpressions"
    terms = spec.get("scopeSelector", {}).get("matchExpressions", [])
    yield from _scope_errors(spec, [term["scopeName"] for term in terms], f"{path}.scopeName", path)
    for term in terms:
        operator, scope = term["operator"], term["scopeName"]
        takes_values = scope in ("PriorityClass", "VolumeAttributesClass") or scope not in _SCOPES
        if operator not in (SET_OPERATORS if takes_values else ("Exists",)):
            yield FieldError.invalid(f"{path}.operator", operator, f"not an operator for {scope}")
        if operator in ("In", "NotIn") and "values" not in term:
            yield FieldError.required(f"{path}.values", f"the operator {operator} needs some")
        elif operator in ("Exists", "DoesNotExist") and "values" in term:
            yield FieldError.invalid(f"{path}.values", term["values"], f"{operator} takes none")


_amounts = resources.resource_list(
    r.all_of(
        resources.resource_name,
        r.must(lambda name: name != "storage", "must be a standard resource for quota"),
    )
)
_QUOTA = r.fields(spec=r.fields(_scopes_errors, hard=_amounts))
_QUOTA_STATUS = r.fields(status=r.fields(hard=_amounts, used=_amounts))


def _scope_changes(new: Object, old: Object) -> r.Errors:
    if set(scopes := new["spec"].get("scopes", ())) != set(old["spec"].get("scopes", ())):
        yield FieldError.immutable("spec.scopes", scopes)


def _usage(quota: Object, *, of_limits: bool) -> str:
    hard, used = (quota.get("status", {}).get(key, {}) for key in ("hard", "used"))
    names = [name for name in sorted(hard) if name.startswith("limits.") == of_limits]
    return ", ".join(f"{name}: {used.get(name, '0')}/{hard[name]}" for name in names)


RESOURCE_QUOTA = kind(
    _QUOTA,
    update=Update(validate=r.updating(_QUOTA, _scope_changes)),
    subresources={"status": Update(keep_spec, r.updating(_QUOTA_STATUS))},
    defaults=defaults(
        spec=defaults(hard=round_resources),
        status=defaults(hard=round_resources, used=round_resources),
    ),
    rechecks_prefix=False,
    delete=Delete(returns_object=True),
    table=Table.of(
        NAME,
        column("Request", "Requests used, of those allowed.", lambda q: _usage(q, of_limits=False)),
        column("Limit", "Limits used, of those allowed.", lambda q: _usage(q, of_limits=True)),
        AGE,
    ),
)


def install(api: Api) -> None:
    api.define("", "limitranges", LIMIT_RANGE)
    api.define("", "resourcequotas", RESOURCE_QUOTA)
