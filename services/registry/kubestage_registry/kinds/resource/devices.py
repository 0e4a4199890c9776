"""DeviceClasses, ResourceSlices and DeviceTaintRules, in the shape of v1."""

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, timestamp
from kubestage_registry import rules as r
from kubestage_registry.kinds.resource import kept, shared
from kubestage_registry.kinds.resource.shared import items
from kubestage_registry.rules import gatedfields
from kubestage_registry.rules.defaults import defaults, for_each
from kubestage_registry.rules.kinds import count_spec_change, kind, spec_of
from kubestage_registry.rules.placement import node_selector
from kubestage_registry.rules.resources import is_extended
from kubestage_registry.rules.semver import semver
from kubestage_registry.rules.tables import AGE, NAME, column, since, value_at
from kubestage_registry.strategy import Delete, Table, Update, Write

_RETURNED = Delete(returns_object=True)
_MOST_PROPERTIES = 32

DEVICE_CLASS = kind(
    r.fields(
        spec=r.fields(
            selectors=shared.selectors,
            config=items(32, shared.configuration),
            extendedResourceName=r.must(is_extended, "must be the name of an extended resource"),
        )
    ),
    gated=gatedfields.DEVICE_CLASS,
    generation=spec_of,
    delete=_RETURNED,
    table=Table.of(NAME, AGE),
)


def _exactly_one(*keys: str) -> r.Rule:
    why = f"exactly one of {', '.join(keys)} must be set"

    def check(obj: Object) -> r.Errors:
        count = sum(obj.get(key) is not None for key in keys)
        if count != 1:
            yield FieldError.invalid("", None, why) if count else FieldError.required("", why)

    return check


_attribute = r.fields(
    _exactly_one("int", "bool", "string", "version"),
    string=r.max_bytes(64),
    version=r.all_of(semver, r.max_bytes(64)),
)
_device = r.fields(
    kept.device,
    r.must(
        lambda each: (
            len(each.get("attributes", ())) + len(each.get("capacity", ())) <= _MOST_PROPERTIES
        ),
        f"may have at most {_MOST_PROPERTIES} attributes and capacities",
    ),
    name=r.dns_label,
    attributes=r.entries(shared.attribute_name, _attribute),
    capacity=r.entries(shared.attribute_name),
)
_placement = _exactly_one("nodeName", "nodeSelector", "allNodes", "perDeviceNodeSelection")
_unset_or_true = r.must(bool, "must be left out rather than empty or false")
_one_term = r.must(lambda terms: len(terms) == 1, "must have exactly one term")
_slice_spec = r.fields(
    lambda spec: _placement(
        {key: value for key, value in spec.items() if value not in ("", False)}
    ),
    kept.partition_errors,
    sharedCounters=kept.counter_sets,
    perDeviceNodeSelection=_unset_or_true,
    driver=shared.driver_name,
    pool=r.fields(name=shared.pool_name, generation=r.non_negative, resourceSliceCount=r.positive),
    nodeName=r.first_of(_unset_or_true, r.dns_subdomain),
    allNodes=_unset_or_true,
    nodeSelector=r.fields(node_selector, nodeSelectorTerms=r.always([], _one_term)),
    devices=r.all_of(r.unique("name"), items(128, _device)),
)


def _date_taint(taint: Object) -> None:
    taint["timeAdded"] = taint.get("timeAdded") or timestamp()


device_defaults = defaults(taints=for_each(_date_taint))
_SLICE = r.fields(spec=_slice_spec)
_same_owner = r.immutable("spec.driver", "spec.nodeName", "spec.pool.name")


def _prepare_slice_update(new: Object, old: Object, write: Write) -> None:
    count_spec_change(new, old)
    gatedfields.RESOURCE_SLICE.on_update(new, old, write)


RESOURCE_SLICE = kind(
    _SLICE,
    update=Update(_prepare_slice_update, r.updating(_SLICE, _same_owner)),
    rechecks_prefix=False,
    gated=gatedfields.RESOURCE_SLICE,
    defaults=defaults(spec=defaults(devices=for_each(device_defaults))),
    generation=spec_of,
    delete=_RETURNED,
    fields={path: value_at(path) for path in ("spec.nodeName", "spec.driver")},
    indexed_field="spec.nodeName",
    table=Table.of(
        NAME,
        column("Node", "The node that has the devices.", "spec.nodeName"),
        column("Driver", "The driver that published it.", "spec.driver"),
        column("Pool", "The pool that it is part of.", "spec.pool.name"),
        AGE,
    ),
)


def _if_set(rule: r.Rule) -> r.Rule:
    return r.when(lambda value: value is not None, rule)


TAINT_RULE = kind(
    r.fields(
        spec=r.fields(
            deviceSelector=r.fields(
                deviceClassName=r.dns_subdomain,
                driver=_if_set(shared.driver_name),
                pool=_if_set(shared.pool_name),
                device=r.dns_label,
                selectors=shared.selectors,
            ),
            taint=kept.taint,
        )
    ),
    rechecks_prefix=False,
    defaults=defaults(spec=defaults(taint=_date_taint)),
    generation=spec_of,
    delete=_RETURNED,
    table=Table.of(
        NAME,
        column("Key", "The taint's key.", "spec.taint.key"),
        column("Value", "The taint's value.", "spec.taint.value"),
        column("Effect", "What it does to claims.", "spec.taint.effect"),
        column("TimeAdded", "Since when.", lambda rule: since(rule["spec"]["taint"]["timeAdded"])),
        AGE,
    ),
)
