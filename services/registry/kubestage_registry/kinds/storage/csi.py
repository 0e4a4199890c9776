"""What CSI drivers say of themselves, their nodes, their capacity and their attachments."""

from dataclasses import replace
from functools import partial

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage.flags.gates import USUAL, Gates
from kubestage_registry import rules as r
from kubestage_registry.kinds.storage.classes import small_map
from kubestage_registry.kinds.volumes.persistent import inline_volume_spec, source_defaults
from kubestage_registry.kinds.volumes.sources import csi_driver_name
from kubestage_registry.rules import gatedfields
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import count_spec_change, keep_all_but_status, kind, rechecking
from kubestage_registry.rules.placement import RETIRED_LABELS
from kubestage_registry.rules.resources import differences
from kubestage_registry.rules.tables import AGE, NAME, Cell, column, listed, value_at
from kubestage_registry.strategy import Column, Delete, Strategy, Table, Update, Write

_RETURNED = Delete(returns_object=True)


def _switch(name: str, description: str, path: str) -> tuple[Column, Cell]:
    return column(name, description, path, type="boolean")


def _driver_changes(new: Object, old: Object) -> r.Errors:
    # The first path is misspelt in the reference too, and clients see it.
    for key, path in (("attachRequired", "attachedRequired"), ("volumeLifecycleModes", "")):
        if new["spec"].get(key) != old["spec"].get(key):
            yield FieldError.immutable(f"spec.{path or key}", new["spec"].get(key))


def _audiences(driver: Object) -> str:
    requests = driver["spec"].get("tokenRequests")
    return listed((each["audience"] for each in requests), "") if requests else "<unset>"


_DRIVER = r.fields(
    spec=r.fields(
        nodeAllocatableUpdatePeriodSeconds=r.at_least(10),
        fsGroupPolicy=r.one_of("File", "None", "ReadWriteOnceWithFSType"),
        volumeLifecycleModes=r.each(r.one_of("Persistent", "Ephemeral"), indexed=False),
        tokenRequests=r.all_of(
            r.unique("audience"), r.each(r.fields(expirationSeconds=r.between(600, 2**32)))
        ),
    )
)


def _prepare_driver_update(new: Object, old: Object, write: Write) -> None:
    gatedfields.CSI_DRIVER.on_update(new, old, write)
    count_spec_change(new, old)


_DRIVER_KIND = kind(
    _DRIVER,
    gated=gatedfields.CSI_DRIVER,
    update=Update(_prepare_driver_update, r.updating(_DRIVER, _driver_changes)),
    rechecks_prefix=False,
    defaults=defaults(
        spec=defaults(
            attachRequired=True,
            podInfoOnMount=False,
            storageCapacity=False,
            fsGroupPolicy="ReadWriteOnceWithFSType",
            volumeLifecycleModes=["Persistent"],
            requiresRepublish=False,
        )
    ),
    unconditional_update=False,
    delete=_RETURNED,
    table=Table.of(
        NAME,
        _switch("AttachRequired", "Whether volumes are attached first.", "spec.attachRequired"),
        _switch("PodInfoOnMount", "Whether it is told about the pod.", "spec.podInfoOnMount"),
        _switch("StorageCapacity", "Whether it reports its capacity.", "spec.storageCapacity"),
        column("TokenRequests", "The audiences of the tokens that it gets.", _audiences),
        _switch("RequiresRepublish", "Whether mounts are repeated.", "spec.requiresRepublish"),
        column(
            "Modes", "Its kinds of volume.", lambda d: listed(d["spec"]["volumeLifecycleModes"])
        ),
        AGE,
    ),
)


def csi_driver(gates: Gates) -> Strategy:
    if not gates["SELinuxMountReadWriteOncePod"]:
        return _DRIVER_KIND
    more = defaults(_DRIVER_KIND.defaults, spec=defaults(seLinuxMount=False))
    return replace(_DRIVER_KIND, defaults=more)


CSI_DRIVER = csi_driver(USUAL)


def _topology_key_errors(keys: list[str]) -> r.Errors:
    first: dict[str, int] = {}
    for index, key in enumerate(keys):
        if not key:
            yield FieldError.required("")
        if first.setdefault(key, index) != index:
            yield FieldError.duplicate("", key)
        yield from r.qualified_name(key)


_node_driver = r.fields(
    lambda driver: _topology_key_errors(driver["topologyKeys"] or []),
    name=csi_driver_name,
    nodeID=r.required(r.must(lambda text: len(text) <= 256, "must be 256 characters or less")),
    allocatable=r.fields(count=r.non_negative),
)


def _node_changes(new: Object, old: Object, changeable: tuple[str, ...] = ()) -> r.Errors:
    before = {driver["name"]: driver for driver in old["spec"]["drivers"] or ()}
    for driver in new["spec"]["drivers"] or ():
        earlier = before.get(driver["name"], driver)
        if differences(*(each | dict.fromkeys(changeable) for each in (driver, earlier))):
            yield FieldError.immutable("spec.drivers", driver)


_NODE = r.fields(spec=r.fields(drivers=r.all_of(r.unique("name"), r.each(_node_driver))))
CSI_NODE = kind(
    _NODE,
    _node_changes,
    unconditional_update=False,
    delete=_RETURNED,
    table=Table.of(
        NAME,
        column("Drivers", "How many.", lambda n: len(n["spec"]["drivers"] or ()), type="integer"),
        AGE,
    ),
)


def csi_node(gates: Gates) -> Strategy:
    if not gates["MutableCSINodeAllocatableCount"]:
        return CSI_NODE
    changes = r.updating(_NODE, partial(_node_changes, changeable=("allocatable",)))
    return replace(CSI_NODE, update=rechecking(Update(validate=changes)))


def _capacity_warnings(capacity: Object) -> list[str]:
    selector = capacity.get("nodeTopology", {})
    keys = [
        *selector.get("matchLabels", ()),
        *(e["key"] for e in selector.get("matchExpressions", ())),
    ]
    return [
        f"nodeTopology: {key} is {RETIRED_LABELS[key]}" for key in keys if key in RETIRED_LABELS
    ]


CSI_STORAGE_CAPACITY = kind(
    r.fields(
        nodeTopology=r.label_selector,
        storageClassName=r.dns_subdomain,
        capacity=r.non_negative_quantity,
    ),
    r.immutable("nodeTopology", "storageClassName"),
    warn=_capacity_warnings,
    unconditional_update=False,
)


def _source_errors(source: Object) -> r.Errors:
    if not source:
        yield FieldError.required("", "must specify inlineVolumeSpec or persistentVolumeName")
    elif len(source) > 1:
        yield FieldError.forbidden("", "may not specify both of its fields")
    elif "inlineVolumeSpec" in source:
        yield from r.under("inlineVolumeSpec", inline_volume_spec(source["inlineVolumeSpec"]))
    elif not source["persistentVolumeName"]:
        yield FieldError.required("persistentVolumeName")


_volume_error = r.fields(message=r.max_bytes(1024), errorCode=r.non_negative)
_ATTACHMENT = r.fields(
    spec=r.fields(attacher=r.required(), source=_source_errors, nodeName=r.dns_subdomain),
    status=r.fields(
        attachmentMetadata=small_map, attachError=_volume_error, detachError=_volume_error
    ),
)
_NEW_ATTACHMENT = r.fields(
    _ATTACHMENT,
    spec=r.fields(attacher=csi_driver_name, source=r.fields(persistentVolumeName=r.dns_subdomain)),
)


def _prepare_status(new: Object, old: Object, write: Write) -> None:
    keep_all_but_status(new, old, write)
    gatedfields.ATTACHMENT_STATUS.on_update(new, old, write)


VOLUME_ATTACHMENT = kind(
    _NEW_ATTACHMENT,
    update=Update(validate=r.updating(_ATTACHMENT, r.immutable("spec"))),
    subresources={
        "status": Update(
            _prepare_status, r.updating(_ATTACHMENT), reset_fields=(("metadata",), ("spec",))
        )
    },
    defaults=defaults(spec=defaults(source=defaults(inlineVolumeSpec=source_defaults))),
    unconditional_update=False,
    delete=_RETURNED,
    table=Table.of(
        NAME,
        (
            Column("Attacher", format="name", description="Its CSI driver."),
            value_at("spec.attacher"),
        ),
        column("PV", "Its PersistentVolume.", "spec.source.persistentVolumeName"),
        column("Node", "The node to attach to.", "spec.nodeName"),
        _switch("Attached", "Whether that is done.", "status.attached"),
        AGE,
    ),
)
