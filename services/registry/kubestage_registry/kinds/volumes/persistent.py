"""PersistentVolume."""

import posixpath
from collections.abc import Iterator

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, clone, dig, timestamp
from kubestage_registry.kinds.volumes import claims, sources
from kubestage_registry.kinds.volumes.paths import no_backsteps
from kubestage_registry.rules import (
    Errors,
    Rule,
    all_of,
    dns_label,
    dns_subdomain,
    entries,
    fields,
    forbidden,
    gatedfields,
    not_blank,
    one_of,
    positive_quantity,
    ratcheted,
    required,
    under,
    when,
)
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.placement import RENAMED_LABELS, node_selector, node_term_warnings
from kubestage_registry.rules.resources import round_resources
from kubestage_registry.rules.tables import AGE, NAME, column, value_at
from kubestage_registry.strategy import Create, Delete, Table, Update, Write, keep_spec

_MOUNT_OPTIONS = "volume.beta.kubernetes.io/mount-options"
_WITH_MOUNT_OPTIONS = frozenset(
    (
        *("gcePersistentDisk", "awsElasticBlockStore", "glusterfs", "nfs", "rbd", "quobyte"),
        *("iscsi", "cinder", "cephfs", "azureFile", "vsphereVolume", "azureDisk"),
        "photonPersistentDisk",
    )
)

source_defaults = defaults(capacity=round_resources, **sources.DEFAULTS)
"""All that a spec gets where it is part of another kind."""
spec_defaults = defaults(
    source_defaults, persistentVolumeReclaimPolicy="Retain", volumeMode="Filesystem"
)

_secret = fields(name=required(), namespace=required())
_csi_secret = fields(name=required(dns_subdomain), namespace=required(dns_label))
_MORE: dict[str, Rule] = {
    "glusterfs": fields(endpointsNamespace=dns_label),
    "iscsi": fields(secretRef=fields(name=required())),
    "cinder": fields(secretRef=_secret),
    "azureFile": fields(secretNamespace=not_blank()),
    "storageos": fields(secretRef=_secret),
    "local": fields(path=required(no_backsteps)),
    "csi": fields(
        driver=sources.csi_driver_name,
        volumeHandle=required(),
        controllerPublishSecretRef=_csi_secret,
        controllerExpandSecretRef=_csi_secret,
        nodePublishSecretRef=_csi_secret,
        nodeExpandSecretRef=_csi_secret,
    ),
}
# Of two sources, the later in this order is the one that is refused.
_SOURCES = (
    *("hostPath", "gcePersistentDisk", "awsElasticBlockStore", "glusterfs", "flocker", "nfs"),
    *("rbd", "quobyte", "cephfs", "iscsi", "cinder", "fc", "flexVolume", "azureFile"),
    *("vsphereVolume", "photonPersistentDisk", "portworxVolume", "azureDisk", "scaleIO", "local"),
    *("storageos", "csi"),
)
_SOURCE_RULES = {
    key: all_of(*filter(None, (sources.SHARED.get(key), _MORE.get(key)))) for key in _SOURCES
}
_one_source = sources.one_source(_SOURCE_RULES)


def _first_source(spec: Object) -> str:
    return next((key for key in _SOURCES if key in spec), "")


def _source(spec: Object) -> Errors:
    # kube-apiserver stores a flexVolume beside an earlier source, so such a volume may exist.
    if "flexVolume" in spec and _first_source(spec) != "flexVolume":
        spec = dict(spec)
        yield from under("flexVolume", _SOURCE_RULES["flexVolume"](spec.pop("flexVolume")))
    yield from _one_source(spec)


def _only_storage(capacity: Object | None) -> Errors:
    if not capacity:
        yield FieldError.required("")
    if set(capacity or ()) != {"storage"}:
        yield FieldError.not_supported("", capacity, ["storage"])


def _local_has_a_node(spec: Object) -> Errors:
    if _first_source(spec) == "local" and "nodeAffinity" not in spec:
        yield FieldError.required("nodeAffinity", "Local volume requires node affinity")


def _fits_its_source(spec: Object) -> Errors:
    yield from _local_has_a_node(spec)
    if "volumeAttributesClassName" in spec and "csi" not in spec:
        yield FieldError.required("csi", "must be set when volumeAttributesClassName is")
    root = (path := dig(spec, "hostPath", "path")) and not posixpath.normpath(path).strip("/")
    if root and spec.get("persistentVolumeReclaimPolicy") == "Recycle":
        why = "may not be 'Recycle' for a hostPath mount of '/'"
        yield FieldError.forbidden("persistentVolumeReclaimPolicy", why)


_spec = fields(
    _source,
    _fits_its_source,
    lambda spec: under("capacity", _only_storage(spec.get("capacity"))),
    accessModes=claims.access_modes,
    capacity=entries(value=positive_quantity),
    persistentVolumeReclaimPolicy=one_of("Delete", "Recycle", "Retain"),
    nodeAffinity=fields(required=required(node_selector)),
    storageClassName=dns_subdomain,
    volumeMode=claims.volume_mode,
    volumeAttributesClassName=not_blank(dns_subdomain),
)

_not_inline = forbidden("may not be specified in the context of inline volumes")
inline_volume_spec = fields(
    _source,
    _local_has_a_node,
    accessModes=claims.access_modes,
    claimRef=_not_inline,
    capacity=_not_inline,
    csi=required(),
    persistentVolumeReclaimPolicy=when(lambda policy: policy != "Retain", _not_inline),
    nodeAffinity=_not_inline,
    storageClassName=_not_inline,
    volumeMode=when(lambda mode: mode != "Filesystem", _not_inline),
)
"""The spec that a VolumeAttachment carries for a volume that a pod declares itself."""


def _volume(volume: Object) -> Errors:
    spec, metadata = volume["spec"], volume["metadata"]
    yield from under("spec", _spec(spec))
    if "iscsi" in spec:
        name = metadata.get("name", "")
        yield from sources.iscsi_name_fits(name, spec["iscsi"], "spec.iscsi.targetportal")
    if _MOUNT_OPTIONS in metadata.get("annotations", ()) and not _WITH_MOUNT_OPTIONS & spec.keys():
        why = "may not specify mount options for this volume type"
        yield FieldError.forbidden(f"metadata.annotations.{_MOUNT_OPTIONS}", why)


def _source_of(spec: Object, old_spec: Object) -> Object:
    source = {key: spec[key] for key in _SOURCES if key in spec}
    # A volume that lacks this secret may be given one.
    if "csi" in source and not dig(old_spec, "csi", "controllerExpandSecretRef"):
        source["csi"] = source["csi"] | {"controllerExpandSecretRef": None}
    return source


def _affinity_is_kept(new: Object | None, old: Object) -> bool:
    """Its only lawful change is from a beta label to the label that replaced it."""
    masked = clone(new or {})
    terms = (dig(each, "required", "nodeSelectorTerms") or () for each in (masked, old))
    for term, old_term in zip(*terms, strict=False):
        requirements = (each.get("matchExpressions", ()) for each in (term, old_term))
        for requirement, was in zip(*requirements, strict=False):
            if RENAMED_LABELS.get(was["key"]) == requirement["key"]:
                requirement["key"] = was["key"]
    return masked == old


def _change_errors(new: Object, old: Object) -> Errors:
    yield from ratcheted(_volume)(new, old)
    spec, was = new["spec"], old["spec"]
    if _source_of(spec, was) != _source_of(was, was):
        why = "spec.persistentvolumesource is immutable after creation"
        yield FieldError.forbidden("spec.persistentvolumesource", why)
    if spec.get("volumeMode") != was.get("volumeMode"):
        yield FieldError.immutable("volumeMode", spec.get("volumeMode"))
    if "nodeAffinity" in was and not _affinity_is_kept(
        spec.get("nodeAffinity"), was["nodeAffinity"]
    ):
        why = "field is immutable, except for updating from beta label to GA"
        yield FieldError.invalid("nodeAffinity", spec.get("nodeAffinity"), why)
    if "volumeAttributesClassName" in was and "volumeAttributesClassName" not in spec:
        yield FieldError.forbidden("spec.volumeAttributesClassName", "cannot be cleared")


def _prepare_create(volume: Object, write: Write) -> None:
    gatedfields.VOLUME.on_create(volume, write)
    volume["status"] = {"phase": "Pending", "lastPhaseTransitionTime": timestamp()}


def _prepare_status(new: Object, old: Object, write: Write) -> None:
    keep_spec(new, old, write)
    status, was, key = new["status"], old["status"], "lastPhaseTransitionTime"
    if status.get("phase") == was.get("phase"):
        status[key] = status.get(key) or was.get(key)
    elif status.get(key) in (None, was.get(key)):
        status[key] = timestamp()


def _warnings(volume: Object, old: Object | None = None) -> Iterator[str]:
    spec = volume["spec"]
    yield from claims.class_annotation_warnings(volume)
    if _MOUNT_OPTIONS in volume["metadata"].get("annotations", ()):
        yield (
            f"metadata.annotations[{_MOUNT_OPTIONS}]: deprecated since v1.31; "
            'use "mountOptions" attribute instead'
        )
    if spec.get("persistentVolumeReclaimPolicy") == "Recycle":
        yield (
            "spec.persistentVolumeReclaimPolicy: The Recycle reclaim policy is deprecated. "
            "Instead, the recommended approach is to use dynamic provisioning."
        )
    for index, term in enumerate(dig(spec, "nodeAffinity", "required", "nodeSelectorTerms") or ()):
        yield from node_term_warnings(
            f"spec.nodeAffinity.required.nodeSelectorTerms[{index}]", term
        )
    for key in spec.keys() & sources.RETIRED.keys() - {"flocker", "quobyte"}:
        yield f"spec.{sources.warned_as(key)}: {sources.RETIRED[key]}"


def _claim_text(volume: Object) -> str:
    claim = volume["spec"].get("claimRef")
    return "" if claim is None else f"{claim.get('namespace', '')}/{claim.get('name', '')}"


STRATEGY = kind(
    defaults=defaults(spec=spec_defaults, status=defaults(phase="Pending")),
    create=Create(_prepare_create, _volume, _warnings),
    update=Update(gatedfields.VOLUME.on_update, _change_errors, _warnings),
    subresources={"status": Update(_prepare_status)},
    delete=Delete(returns_object=True),
    table=Table.of(
        NAME,
        column("Capacity", "Its size.", value_at("spec.capacity.storage", "0")),
        column(
            "Access Modes",
            "How it can be mounted.",
            lambda volume: claims.modes_text(volume["spec"].get("accessModes")),
        ),
        column(
            "Reclaim Policy",
            "What becomes of it once it is released.",
            "spec.persistentVolumeReclaimPolicy",
        ),
        claims.STATUS,
        column("Claim", "The claim that it is bound to.", _claim_text),
        claims.STORAGE_CLASS,
        claims.ATTRIBUTES_CLASS,
        column("Reason", "Why it failed.", "status.reason"),
        AGE,
        claims.VOLUME_MODE,
    ),
)
