"""PersistentVolumeClaim."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, clone, dig
from kubestage.api.quantity import parse_quantity
from kubestage_registry.rules import (
    Errors,
    all_of,
    dns_label,
    dns_subdomain,
    each,
    entries,
    fields,
    gatedfields,
    label_selector,
    non_negative_quantity,
    one_of,
    optional,
    positive_quantity,
    qualified_name,
    ratcheted,
    required,
    under,
)
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.resources import differences, is_native, round_resources
from kubestage_registry.rules.tables import AGE, NAME, column, listed, value_at
from kubestage_registry.strategy import Create, Delete, Table, Update, Write, keep_spec

CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
_MODES = {
    "ReadWriteOnce": "RWO",
    "ReadOnlyMany": "ROX",
    "ReadWriteMany": "RWX",
    "ReadWriteOncePod": "RWOP",
}

spec_defaults = defaults(
    volumeMode="Filesystem", resources=defaults(limits=round_resources, requests=round_resources)
)
claim_defaults = defaults(
    spec=spec_defaults,
    status=defaults(phase="Pending", capacity=round_resources, allocatedResources=round_resources),
)


def _one_pod_alone(modes: Sequence[str]) -> Errors:
    if "ReadWriteOncePod" in modes and len(_MODES.keys() & modes) > 1:
        yield FieldError.forbidden("", "may not use ReadWriteOncePod with other access modes")


access_modes = required(
    each(one_of(*sorted(_MODES)), indexed=False),
    _one_pod_alone,
    detail="at least 1 access mode is required",
)
volume_mode = one_of("Block", "Filesystem")


def _asks_for_storage(resources: Object) -> Errors:
    size = dig(resources, "requests", "storage")
    yield from under("[storage]", required(positive_quantity)(size))


def _core_source_is_a_claim(source: Object) -> Errors:
    if not source.get("apiGroup") and source["kind"] != "PersistentVolumeClaim":
        why = "must be a PersistentVolumeClaim when it has no apiGroup"
        yield FieldError.invalid("", source["kind"], why)


def _local(source: Object) -> Object:
    return {key: value for key, value in source.items() if key != "namespace"}


def _sources_agree(spec: Object) -> Errors:
    source, reference = spec.get("dataSource"), spec.get("dataSourceRef")
    if source and reference and (reference.get("namespace") or source != _local(reference)):
        yield FieldError.invalid("", source, "dataSource must match dataSourceRef")


_data_source = fields(
    _core_source_is_a_claim,
    name=required(),
    kind=required(),
    apiGroup=optional(dns_subdomain),
    namespace=optional(dns_label),
)
claim_spec = fields(
    _sources_agree,
    accessModes=access_modes,
    selector=label_selector,
    resources=_asks_for_storage,
    storageClassName=optional(dns_subdomain),
    volumeMode=volume_mode,
    dataSource=_data_source,
    dataSourceRef=_data_source,
    volumeAttributesClassName=optional(dns_subdomain),
)
_claim = fields(spec=claim_spec)


def _settle_sources(spec: Object, old_spec: Object) -> None:
    """The older `dataSource` knows claims and snapshots only. Each field then mirrors the other."""
    source = spec.get("dataSource")
    if source and "dataSourceRef" not in spec and "dataSource" not in old_spec:
        known = (("", "PersistentVolumeClaim"), ("snapshot.storage.k8s.io", "VolumeSnapshot"))
        if (source.get("apiGroup") or "", source["kind"]) not in known:
            del spec["dataSource"]
    if (source := spec.get("dataSource") or spec.get("dataSourceRef")) and not source.get(
        "namespace"
    ):
        spec.setdefault("dataSource", _local(source))
        spec.setdefault("dataSourceRef", dict(source))


def _prepare_create(claim: Object, write: Write) -> None:
    gatedfields.VOLUME_CLAIM_SPEC.on_create(claim["spec"], write)
    _settle_sources(claim["spec"], {})


def _prepare_update(new: Object, old: Object, write: Write) -> None:
    gatedfields.VOLUME_CLAIM_SPEC.on_update(new["spec"], old["spec"], write)
    _settle_sources(new["spec"], old["spec"])


def _prepare_status(new: Object, old: Object, write: Write) -> None:
    keep_spec(new, old, write)
    gatedfields.VOLUME_CLAIM_STATUS.on_update(new, old, write)


def _size(amounts: Object | None) -> Fraction:
    return parse_quantity((amounts or {}).get("storage", "0"))


def _class_is_being_named(new: Object, old: Object) -> bool:
    """A claim with no class may gain one, and one with only the annotation may gain the field."""
    if "storageClassName" in old["spec"] or "storageClassName" not in new["spec"]:
        return False
    annotated = dig(old, "metadata", "annotations", CLASS_ANNOTATION)
    return annotated in (None, new["spec"]["storageClassName"])


def _frozen_spec(new: Object, old: Object) -> Errors:
    allowed, was = clone(new["spec"]), clone(old["spec"])
    _settle_sources(was, old["spec"])
    free = [] if was.get("volumeName") else ["volumeName"]
    if _class_is_being_named(new, old):
        free.append("storageClassName")
    if dig(new, "status", "phase") == "Bound":
        free.append("volumeAttributesClassName")
        if "storage" in was["resources"].get("requests", ()) and "requests" in allowed["resources"]:
            size = dig(was, "resources", "requests", "storage")
            allowed["resources"]["requests"]["storage"] = size
    if changed := [path for path in differences(allowed, was) if path not in free]:
        why = "spec is immutable after creation except resources.requests and "
        why += f"volumeAttributesClassName for bound claims\nchanged: {', '.join(changed)}"
        yield FieldError.forbidden("spec", why)


def _change_errors(new: Object, old: Object) -> Errors:
    yield from ratcheted(_claim)(new, old)
    yield from _frozen_spec(new, old)
    spec, old_spec = new["spec"], old["spec"]
    now, before = (dig(each, "metadata", "annotations", CLASS_ANNOTATION) for each in (new, old))
    moved = before is not None and now is None and _class_is_being_named(new, old)
    if (now or "") != (before or "") and not moved:
        yield FieldError.immutable(f"metadata.annotations.{CLASS_ANNOTATION}", now)
    size = _size(spec["resources"].get("requests"))
    shrinks = size < _size(old_spec["resources"].get("requests"))
    if shrinks and size <= _size(dig(old, "status", "capacity")):
        why = "field can not be less than status.capacity"
        yield FieldError.forbidden("spec.resources.requests.storage", why)
    if spec.get("volumeMode") != old_spec.get("volumeMode"):
        yield FieldError.immutable("volumeMode", spec.get("volumeMode"))
    attributes = "volumeAttributesClassName"
    applied = dig(old, "status", "currentVolumeAttributesClassName") is not None
    if applied and not spec.get(attributes) and spec.get(attributes) != old_spec.get(attributes):
        yield FieldError.forbidden(f"spec.{attributes}", "cannot be cleared once it is applied")


def _claim_resource(name: str) -> Errors:
    if errors := list(qualified_name(name)):
        yield from errors
    elif is_native(name) and name != "storage":
        yield FieldError.not_supported("", name, ["storage"])


_resize_state = one_of(
    *("ControllerResizeInProgress", "ControllerResizeInfeasible"),
    *("NodeResizePending", "NodeResizeInProgress", "NodeResizeInfeasible"),
)
_status = fields(
    status=fields(
        capacity=entries(value=non_negative_quantity),
        allocatedResources=all_of(
            entries(_claim_resource, keyed=False), entries(value=non_negative_quantity)
        ),
        allocatedResourceStatuses=entries(_claim_resource, _resize_state, keyed=False),
    )
)


def fractional_bytes(path: str, amount: str | None) -> Iterator[str]:
    if amount and parse_quantity(amount).denominator != 1:
        yield f'{path}: fractional byte value "{amount}" is invalid, must be an integer'


def spec_warnings(path: str, spec: Object) -> Iterator[str]:
    for side in ("requests", "limits"):
        size = dig(spec, "resources", side, "storage")
        yield from fractional_bytes(f"{path}.resources.{side}[storage]", size)


def class_annotation_warnings(obj: Object) -> Iterator[str]:
    if CLASS_ANNOTATION in obj["metadata"].get("annotations", ()):
        yield (
            f"metadata.annotations[{CLASS_ANNOTATION}]: deprecated since v1.8; "
            'use "storageClassName" attribute instead'
        )


def _warnings(claim: Object, old: Object | None = None) -> Iterator[str]:
    yield from class_annotation_warnings(claim)
    yield from spec_warnings("spec", claim["spec"])


def modes_text(modes: Sequence[str] | None) -> str:
    return listed((short for mode, short in _MODES.items() if mode in (modes or ())), "")


def phase_text(obj: Object) -> str:
    deleting = obj["metadata"].get("deletionTimestamp")
    return "Terminating" if deleting else dig(obj, "status", "phase") or ""


def class_text(obj: Object) -> str:
    annotations = obj["metadata"].get("annotations", {})
    return str(annotations.get(CLASS_ANNOTATION, obj["spec"].get("storageClassName", "")))


def _capacity_text(claim: Object) -> str:
    bound = claim["spec"].get("volumeName")
    return (dig(claim, "status", "capacity", "storage") or "0") if bound else ""


STATUS = column("Status", "Its phase.", phase_text)
STORAGE_CLASS = column("StorageClass", "The class of storage.", class_text)
ATTRIBUTES_CLASS = column(
    "VolumeAttributesClass",
    "The class of its changeable attributes.",
    value_at("spec.volumeAttributesClassName", "<unset>"),
)
VOLUME_MODE = column(
    "VolumeMode", "Filesystem or Block.", value_at("spec.volumeMode", "<unset>"), wide=True
)

STRATEGY = kind(
    defaults=claim_defaults,
    create=Create(_prepare_create, _claim, _warnings),
    update=Update(_prepare_update, _change_errors, _warnings),
    subresources={"status": Update(_prepare_status, ratcheted(_status))},
    delete=Delete(returns_object=True),
    table=Table.of(
        NAME,
        STATUS,
        column("Volume", "The volume that it is bound to.", "spec.volumeName"),
        column("Capacity", "The size of that volume.", _capacity_text),
        column(
            "Access Modes",
            "How that volume can be mounted.",
            lambda claim: modes_text(
                dig(claim, "status", "accessModes") if claim["spec"].get("volumeName") else ()
            ),
        ),
        STORAGE_CLASS,
        ATTRIBUTES_CLASS,
        AGE,
        VOLUME_MODE,
    ),
)
