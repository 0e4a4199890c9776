"""The CustomResourceDefinition kind itself."""

from collections.abc import Iterator

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage_registry.crds.checks.spec import definition_errors, name_errors
from kubestage_registry.crds.checks.versions import column_warnings
from kubestage_registry.crds.conditions import CLEANUP_FINALIZER, set_condition
from kubestage_registry.crds.objects.formats import format_test
from kubestage_registry.crds.structure import walk
from kubestage_registry.rules.kinds import kind
from kubestage_registry.strategy import (
    Create,
    Delete,
    Update,
    keep_spec,
)


def _defaults(crd: Object) -> None:
    spec = crd["spec"]
    if kind := spec["names"]["kind"]:
        spec["names"].setdefault("singular", kind.lower())
        spec["names"].setdefault("listKind", f"{kind}List")
    spec.setdefault("conversion", {"strategy": "None"})
    if (service := dig(spec, "conversion", "webhook", "clientConfig", "service")) is not None:
        service.setdefault("port", 443)
    if not crd["status"].get("storedVersions"):
        _note_storage_version(crd)


def _note_storage_version(crd: Object, *_: object) -> None:
    status = crd.get("status") or {}
    stored = status.get("storedVersions") or []
    current = next(
        (each["name"] for each in crd["spec"]["versions"] or () if each["storage"]), None
    )
    if current is not None and current not in stored:
        status = status | {"storedVersions": [*stored, current]}
    crd["status"] = status


def _unknown_formats(crd: Object) -> list[str]:
    return [
        node["format"]
        for version in crd["spec"]["versions"]
        for node in walk(dig(version, "schema", "openAPIV3Schema") or {})
        if node.get("type") == "string" and "format" in node and not format_test(node["format"])
    ]


def _warnings(crd: Object, old: Object | None = None) -> Iterator[str]:
    tolerated = _unknown_formats(old) if old else []
    yield from (
        f'unrecognized format "{name}"' for name in _unknown_formats(crd) if name not in tolerated
    )
    yield from column_warnings(crd["spec"])


def _status_errors(crd: Object, _: Object) -> Iterator[FieldError]:
    return name_errors(crd["status"]["acceptedNames"], "status.acceptedNames")


def _mark(crd: Object, _: Object) -> None:
    finalizers = crd["metadata"].get("finalizers", [])
    crd["metadata"]["finalizers"] = list(dict.fromkeys([*finalizers, CLEANUP_FINALIZER]))
    message = "CustomResourceDefinition marked for deletion; beginning deletion"
    set_condition(crd["status"], "Terminating", True, "InstanceDeletionPending", message)


STRATEGY = kind(
    defaults=_defaults,
    generation=lambda crd: crd["spec"],
    prefixed_finalizers=False,
    rechecks_prefix=False,
    create=Create(_note_storage_version, definition_errors, _warnings),
    update=Update(_note_storage_version, definition_errors, _warnings),
    subresources={
        "status": Update(keep_spec, _status_errors, reset_fields=(("metadata",), ("spec",)))
    },
    delete=Delete(mark=_mark),
    unconditional_update=False,
)
