"""Nodes, and node.k8s.io's RuntimeClasses."""

from collections.abc import Iterator
from typing import Any

import orjson

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage_registry import rules as r
from kubestage_registry.api import Api
from kubestage_registry.rules import gatedfields, placement, resources
from kubestage_registry.rules.cidrs import cidr, cidr_warnings, parse_cidr
from kubestage_registry.rules.kinds import annotation, kind
from kubestage_registry.rules.tables import AGE, NAME, NONE, Cell, column, listed
from kubestage_registry.strategy import Create, Table, Update, Write, keep_spec

_TAINTS = "scheduler.alpha.kubernetes.io/taints"
_AVOID_PODS = "scheduler.alpha.kubernetes.io/preferAvoidPods"
_AVOIDED_OWNER = "podSignature.podController"
_ROLE_PREFIX = "node-role.kubernetes.io/"


def _set_defaults(node: Object) -> None:
    spec, status = node.setdefault("spec", {}), node.setdefault("status", {})
    # Where the two disagree, the older field wins.
    if "podCIDR" in spec and spec.get("podCIDRs", [""])[0] != spec["podCIDR"]:
        spec["podCIDRs"] = [spec["podCIDR"]]
    elif spec.get("podCIDRs", [""])[0]:
        spec["podCIDR"] = spec["podCIDRs"][0]
    if "capacity" in status:
        status.setdefault("allocatable", dict(status["capacity"]))
    for key in ("capacity", "allocatable"):
        resources.round_resources(status.get(key, {}))


def _repeated_taints(taints: list[Object]) -> r.Errors:
    return iter(r.unique()([(each.get("key"), each.get("effect")) for each in taints]))


_taints = r.all_of(
    _repeated_taints,
    r.each(
        r.fields(
            key=r.always("", r.qualified_name),
            value=r.label_value,
            effect=r.required(placement.taint_effect),
        )
    ),
)


def _avoided(listed: Any) -> r.Errors:
    """The annotation's JSON is of no kind."""
    for index, entry in enumerate(listed.get(_AVOID_PODS.rpartition("/")[2]) or ()):
        if dig(entry, *_AVOIDED_OWNER.split("."), "controller") is not True:
            yield FieldError.invalid(
                f"[{index}].{_AVOIDED_OWNER}", None, "must point to a controller"
            )


def _annotation_errors(node: Object) -> r.Errors:
    for key, shape in ((_TAINTS, list), (_AVOID_PODS, dict)):
        if not (text := annotation(node, key)):
            continue
        try:
            value = orjson.loads(text) or shape()
            if not isinstance(value, shape):
                raise TypeError
            yield from r.under(key, (_taints if key == _TAINTS else _avoided)(value))
        except (ValueError, TypeError, AttributeError):
            yield FieldError.invalid("", text, f"{key} does not hold the JSON that it should")


def _amounts(amounts: Object) -> r.Errors:
    for name, text in amounts.items():
        yield from r.under(name, resources.resource_amount(name, text))


def _pod_range_errors(cidrs: list[str]) -> r.Errors:
    yield from r.each(cidr)(cidrs)
    families = {network.version if (network := parse_cidr(each)) else 0 for each in cidrs}
    if len(cidrs) > 1 and 0 in families:
        yield FieldError.invalid("", cidrs, "its IP families cannot be told")
    elif len(families) < len(cidrs):
        yield FieldError.invalid("", cidrs, "may hold no more than one range of each IP family")


_NODE = r.fields(
    r.at("metadata.annotations", _annotation_errors),
    r.at("metadata.taints", lambda node: _taints(node["spec"].get("taints", ()))),
    spec=r.fields(podCIDRs=_pod_range_errors),
    status=r.fields(capacity=_amounts, allocatable=_amounts),
)
_NEW_NODE = r.fields(
    _NODE,
    r.at(
        "status.nodeSwapStatus",
        lambda node: r.fields(capacity=r.positive)(dig(node, "status", "nodeInfo", "swap") or {}),
    ),
)


def _config_source(pinned: r.Rule) -> r.Rule:
    source = r.fields(
        namespace=r.required(r.dns_label),
        name=r.required(r.dns_subdomain),
        kubeletConfigKey=r.required(r.config_key),
        uid=pinned,
        resourceVersion=pinned,
    )
    return r.fields(r.must(bool, "must refer to a ConfigMap"), configMap=source)


_reported_source = _config_source(r.required())
_UPDATED_NODE = r.fields(
    _NODE,
    spec=r.fields(configSource=_config_source(r.forbidden("may only be set in the status"))),
    status=r.fields(
        addresses=lambda addresses: r.unique()([tuple(each.values()) for each in addresses]),
        config=r.fields(
            assigned=_reported_source, active=_reported_source, lastKnownGood=_reported_source
        ),
    ),
)


def _change_errors(node: Object, old: Object) -> r.Errors:
    spec, before = node["spec"], old["spec"]
    for key in ("podCIDRs", "providerID", "externalID"):
        if (key in before or key == "externalID") and spec.get(key) != before.get(key):
            why = f'node updates may not change {key.removesuffix("s")} except from "" to valid'
            yield FieldError.forbidden(
                f"spec.{key}", "may not be updated" if key == "externalID" else why
            )


def _drop_config_source(node: Object, *_: object) -> None:
    node["spec"].pop("configSource", None)


def _prepare_new(node: Object, write: Write) -> None:
    gatedfields.NODE.on_create(node, write)
    _drop_config_source(node)
    node["status"].pop("config", None)


def _prepare_update(node: Object, old: Object, _: Write) -> None:
    if "configSource" not in old["spec"]:
        _drop_config_source(node)


def _prepare_status(node: Object, old: Object, write: Write) -> None:
    keep_spec(node, old, write)
    if "config" not in old["status"]:
        node["status"].pop("config", None)


def _warnings(node: Object, *_: object) -> Iterator[str]:
    spec = node["spec"]
    if "configSource" in spec:
        yield "spec.configSource: the feature is removed"
    if "externalID" in spec:
        yield "spec.externalID: this field is deprecated, and is unused by Kubernetes"
    for index, text in enumerate(spec.get("podCIDRs", ())):
        yield from cidr_warnings(f"spec.podCIDRs[{index}]", text)


def _state(node: Object) -> str:
    conditions = node["status"].get("conditions", ())
    ready = [each["status"] for each in conditions if each["type"] == "Ready"]
    state = "Unknown" if not ready else "Ready" if ready[-1] == "True" else "NotReady"
    return f"{state},SchedulingDisabled" if node["spec"].get("unschedulable") else state


def _roles(node: Object) -> str:
    labels = node["metadata"].get("labels", {})
    roles = {key.removeprefix(_ROLE_PREFIX) for key in labels if key.startswith(_ROLE_PREFIX)}
    return listed(sorted((roles | {labels.get("kubernetes.io/role", "")}) - {""}))


def _address(type_: str) -> Cell:
    return lambda node: next(
        (each["address"] for each in node["status"].get("addresses", ()) if each["type"] == type_),
        NONE,
    )


def _info(key: str) -> Cell:
    return lambda node: dig(node, "status", "nodeInfo", key) or "<unknown>"


_validate_update = r.updating(_UPDATED_NODE, _change_errors)
NODE = kind(
    defaults=_set_defaults,
    create=Create(_prepare_new, _NEW_NODE, _warnings, keeps_status=True),
    update=Update(_prepare_update, _validate_update, _warnings),
    subresources={"status": Update(_prepare_status, _validate_update)},
    fields={"spec.unschedulable": lambda node: str("unschedulable" in node["spec"]).lower()},
    table=Table.of(
        NAME,
        column("Status", "Whether it is ready, and takes new pods.", _state),
        column("Roles", "The roles in its labels.", _roles),
        AGE,
        column("Version", "Its kubelet's version.", "status.nodeInfo.kubeletVersion"),
        column("Internal-IP", "Its address in the cluster.", _address("InternalIP"), wide=True),
        column("External-IP", "Its address outside.", _address("ExternalIP"), wide=True),
        column("OS-Image", "Its operating system.", _info("osImage"), wide=True),
        column("Kernel-Version", "Its kernel.", _info("kernelVersion"), wide=True),
        column("Container-Runtime", "Its runtime.", _info("containerRuntimeVersion"), wide=True),
    ),
)


def _overhead_errors(overhead: Object) -> r.Errors:
    amounts = overhead.get("podFixed", {})
    yield from r.under(
        "limits", resources.resource_list(resources.container_resource_name)(amounts)
    )
    huge = any(name.startswith(resources.HUGE_PAGES) for name in amounts)
    if huge and not {"cpu", "memory"} & amounts.keys():
        yield FieldError.forbidden("", "huge pages need cpu or memory too")


def _repeated_tolerations(tolerations: list[Object]) -> r.Errors:
    keys = ("key", "operator", "value", "effect")
    return iter(r.unique()([tuple(map(each.get, keys)) for each in tolerations]))


def _retired_labels(runtime_class: Object) -> Iterator[str]:
    for key in dig(runtime_class, "scheduling", "nodeSelector") or ():
        if key in placement.RETIRED_LABELS:
            yield f"scheduling.nodeSelector: {placement.RETIRED_LABELS[key]}"


RUNTIME_CLASS = kind(
    r.fields(
        handler=r.dns_label,
        overhead=_overhead_errors,
        scheduling=r.fields(
            nodeSelector=r.labels,
            tolerations=r.all_of(r.at("tolerations", placement.tolerations), _repeated_tolerations),
        ),
    ),
    r.immutable("handler"),
    warn=_retired_labels,
    prefixed_finalizers=False,
    create_on_update=True,
    unconditional_update=False,
    table=Table.of(NAME, column("Handler", "The runtime's name for it.", "handler"), AGE),
)


def install(api: Api) -> None:
    api.define("", "nodes", NODE)
    api.define("node.k8s.io", "runtimeclasses", RUNTIME_CLASS)
