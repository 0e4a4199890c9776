"""PriorityClasses, and the two that every cluster has."""

from kubestage.api.errors import forbidden
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import GroupResource, Object
from kubestage_registry import rules as r
from kubestage_registry.api import Api
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.tables import AGE, NAME, column
from kubestage_registry.strategy import Delete, Table, Update

_GROUP = "scheduling.k8s.io"
_HIGHEST_FOR_USERS = 1_000_000_000
_SYSTEM_CLASSES = {
    "system-node-critical": (2_000_001_000, "For pods that their own node cannot do without."),
    "system-cluster-critical": (2_000_000_000, "For pods that the cluster needs, on any node."),
}


def _value_errors(priority_class: Object) -> r.Errors:
    name, value = priority_class["metadata"].get("name", ""), priority_class["value"]
    if name.startswith("system-"):
        known = name in _SYSTEM_CLASSES and _SYSTEM_CLASSES[name][0] == value
        if not known or priority_class.get("globalDefault"):
            why = "names that start with 'system-' are reserved for the system's own classes"
            yield FieldError.forbidden("metadata.name", why)
    elif value > _HIGHEST_FOR_USERS:
        why = f"maximum allowed value of a user defined priority is {_HIGHEST_FOR_USERS}"
        yield FieldError.forbidden("value", why)


def _change_errors(new: Object, old: Object) -> r.Errors:
    if new["value"] != old["value"]:
        yield FieldError.forbidden("value", "may not be changed in an update.")
    yield from r.immutable("preemptionPolicy")(new, old)


def _protect_system_classes(priority_class: Object) -> None:
    if (name := priority_class["metadata"]["name"]) in _SYSTEM_CLASSES:
        why = "this is a system priority class and cannot be deleted"
        raise forbidden(GroupResource(_GROUP, "priorityclasses"), name, why)


_RULE = r.fields(
    _value_errors, preemptionPolicy=r.required(r.one_of("PreemptLowerPriority", "Never"))
)
PRIORITY_CLASS = kind(
    _RULE,
    update=Update(validate=_change_errors),
    defaults=defaults(preemptionPolicy="PreemptLowerPriority"),
    rechecks_prefix=False,
    delete=Delete(check=_protect_system_classes),
    generation=lambda _: None,
    table=Table.of(
        NAME,
        column("Value", "The priority of its pods.", "value", type="integer"),
        column("Global-Default", "For pods that name none.", "globalDefault", type="boolean"),
        AGE,
        column("PreemptionPolicy", "Whether its pods displace others.", "preemptionPolicy"),
    ),
)


def install(api: Api) -> None:
    async def ensure_system_classes() -> None:
        for name, (value, description) in _SYSTEM_CLASSES.items():
            await api.objects(_GROUP, "priorityclasses").ensure(
                {
                    "apiVersion": f"{_GROUP}/v1",
                    "kind": "PriorityClass",
                    "metadata": {"name": name},
                    "value": value,
                    "description": description,
                }
            )

    api.define(_GROUP, "priorityclasses", PRIORITY_CLASS)
    if api.serves(_GROUP, "v1", "priorityclasses"):
        name = "scheduling/bootstrap-system-priority-classes"
        api.controller(name, ensure_system_classes, every=600, post_start=True)
