"""Disks and shares, as both pods and PersistentVolumes name them."""

import re
from collections.abc import Mapping
from dataclasses import replace

from kubestage.api import names
from kubestage.api.fielderrors import FieldError, Problem
from kubestage.api.objects import Object
from kubestage_registry.kinds.volumes.paths import no_backsteps
from kubestage_registry.rules import (
    Errors,
    Rule,
    all_of,
    always,
    between,
    dns_label,
    entries,
    fields,
    max_bytes,
    must,
    named,
    one_of,
    required,
    union,
)
from kubestage_registry.rules.defaults import defaults

DEFAULTS = {
    "hostPath": defaults(type=""),
    "rbd": defaults(pool="rbd", user="admin", keyring="/etc/ceph/keyring"),
    "iscsi": defaults(iscsiInterface="default"),
    "azureDisk": defaults(cachingMode="ReadWrite", fsType="ext4", readOnly=False, kind="Shared"),
    "scaleIO": defaults(storageMode="ThinProvisioned", fsType="xfs"),
}

csi_driver_name = always(
    "", required(), max_bytes(63), named(lambda name: names.dns_subdomain(name.lower()))
)

_byte = between(0, 255)
_iscsi_name = must(
    re.compile(
        r"iqn\.\d{4}-\d\d\.[a-zA-Z0-9.-]+:[^,;*&$|\s]+|eui.[a-zA-Z0-9]{16}|naa.[a-zA-Z0-9]{32}"
    ).fullmatch,
    "must be a valid name that starts with iqn, eui or naa",
)


def _chap_has_secret(iscsi: Object) -> Errors:
    uses_chap = iscsi.get("chapAuthDiscovery") or iscsi.get("chapAuthSession")
    if uses_chap and iscsi.get("secretRef") is None:
        yield FieldError.required("secretRef")


def _initiator(iscsi: Object) -> Errors:
    for error in _iscsi_name(iscsi["initiatorName"]) if "initiatorName" in iscsi else ():
        yield FieldError.invalid("initiatorname", error.value, error.detail)


def iscsi_name_fits(name: str, iscsi: Object, path: str) -> Errors:
    """The kubelet names an interface after the volume and its portal."""
    if "initiatorName" in iscsi and len(f"{name}:{iscsi['targetPortal']}".encode()) > 64:
        why = "with an initiatorName, <volume name>:<targetPortal> must be at most 64 characters"
        yield FieldError.invalid(path, name, why)


def _fibre_channel(disk: Object) -> Errors:
    targets, ids = disk.get("targetWWNs"), disk.get("wwids")
    if not targets and not ids:
        yield FieldError.required("targetWWNs", "must specify either targetWWNs or wwids")
    if targets and ids:
        yield FieldError.invalid("targetWWNs", targets, "cannot be given together with wwids")
    if targets:
        yield from _has_lun(disk)


_has_lun = fields(lun=required(_byte))


def _flocker(dataset: Object) -> Errors:
    name, uuid = dataset.get("datasetName", ""), dataset.get("datasetUUID")
    if not name and not uuid:
        yield FieldError.required("", "one of datasetName and datasetUUID is required")
    if name and uuid:
        yield FieldError.invalid("", "resource", "cannot have both datasetName and datasetUUID")
    if "/" in name:
        yield FieldError.invalid("datasetName", name, "must not contain '/'")


def _is_host_and_port(text: str) -> bool:
    return bool(re.fullmatch(r"(\[[^\[\]]*\]|[^:\[\]]*):[^:\[\]]*", text))


def _quobyte_registry(volume: Object) -> Errors:
    why = "must be host:port pairs, separated by commas"
    if not (registry := volume["registry"]):
        yield FieldError.required("registry", why)
    elif len(volume.get("tenant", "").encode()) > 64:
        yield FieldError.required("tenant", "must be a UUID of at most 64 characters")
    elif not all(map(_is_host_and_port, registry.split(","))):
        yield FieldError.invalid("registry", registry, why)


def _azure_uri(disk: Object) -> Errors:
    start = "/subscriptions/" if disk.get("kind") == "Managed" else "https://"
    if not disk["diskURI"].startswith(start):
        yield FieldError.not_supported("diskURI", disk["diskURI"], [f"{start}..."])


def _is_unreserved(option: str) -> bool:
    domain = "." + option.partition("/")[0].lower()
    return not domain.endswith((".kubernetes.io", ".k8s.io"))


_HOST_PATH_TYPES = ("", "BlockDevice", "CharDevice", "Directory", "DirectoryOrCreate")
_HOST_PATH_FILES = ("File", "FileOrCreate", "Socket")
_host_path = fields(path=no_backsteps, type=one_of(*_HOST_PATH_TYPES, *_HOST_PATH_FILES))


def host_path(source: Object) -> Errors:
    yield from _host_path(source) if source["path"] else [FieldError.required("path")]


_named_secret = fields(name=required())

SHARED: Mapping[str, Rule] = {
    "hostPath": host_path,
    "gcePersistentDisk": fields(pdName=required(), partition=_byte),
    "awsElasticBlockStore": fields(volumeID=required(), partition=_byte),
    "nfs": fields(
        server=required(),
        path=all_of(required(), must(lambda path: path[:1] == "/", "must be an absolute path")),
    ),
    "iscsi": fields(
        _chap_has_secret, _initiator, targetPortal=required(), iqn=required(_iscsi_name), lun=_byte
    ),
    "glusterfs": fields(endpoints=required(), path=required()),
    "flocker": _flocker,
    "rbd": fields(monitors=required(), image=required()),
    "cinder": fields(volumeID=required(), secretRef=_named_secret),
    "cephfs": fields(monitors=required()),
    "quobyte": fields(_quobyte_registry, volume=required()),
    "fc": _fibre_channel,
    "flexVolume": fields(
        driver=required(),
        options=entries(must(_is_unreserved, "kubernetes.io and k8s.io are reserved")),
    ),
    "azureFile": fields(secretName=required(), shareName=required()),
    "vsphereVolume": fields(volumePath=required()),
    "photonPersistentDisk": fields(pdID=required()),
    "portworxVolume": fields(volumeID=required()),
    "azureDisk": fields(
        _azure_uri,
        diskName=required(),
        diskURI=required(),
        cachingMode=one_of("None", "ReadOnly", "ReadWrite"),
        kind=one_of("Dedicated", "Managed", "Shared"),
    ),
    "storageos": fields(
        volumeName=required(dns_label), volumeNamespace=dns_label, secretRef=_named_secret
    ),
    "scaleIO": fields(gateway=required(), system=required(), volumeName=required()),
}

_SPELLINGS = {"cephfs": "cephFS", "downwardAPI": "downwarAPI"}


def one_source(members: Mapping[str, Rule]) -> Rule:
    """A union, with causes' fields spelled as the reference spells them."""
    rule = union(members, "volume type")

    def respelled(error: FieldError) -> FieldError:
        path = error.path.replace("gcePersistentDisk.", "persistentDisk.")
        extra = error.problem is Problem.FORBIDDEN
        return replace(error, path=_SPELLINGS.get(path, path) if extra else path)

    return lambda volume: [respelled(error) for error in rule(volume)]


RETIRED = {
    "photonPersistentDisk": "deprecated in v1.11, non-functional in v1.16+",
    "scaleIO": "deprecated in v1.16, non-functional in v1.22+",
    "flocker": "deprecated in v1.22, non-functional in v1.25+",
    "storageos": "deprecated in v1.22, non-functional in v1.25+",
    "quobyte": "deprecated in v1.22, non-functional in v1.25+",
    "glusterfs": "deprecated in v1.25, non-functional in v1.26+",
    "cephfs": "deprecated in v1.28, non-functional in v1.31+",
    "rbd": "deprecated in v1.28, non-functional in v1.31+",
}
"""Sources that no kubelet mounts any more, and the warning that each brings."""


def warned_as(source: str) -> str:
    return "storageOS" if source == "storageos" else source
