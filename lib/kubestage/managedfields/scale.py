"""Carries the ownership of an object's replica count to its Scale, and back."""

from collections.abc import Sequence

from kubestage.api.objects import Object
from kubestage.managedfields import fieldset
from kubestage.managedfields.entries import (
    in_order,
    make_entry,
    set_fields,
    stored_entries,
)
from kubestage.managedfields.fieldset import FieldSet

_SCALE_VERSION = "autoscaling/v1"
_SCALE_REPLICAS = fieldset.of_fields([("spec", "replicas")])


def scale_entries(parent: Object, replicas_path: Sequence[str]) -> list[Object]:
    """The managedFields of the parent's Scale. `replicas_path` is like `("spec", "replicas")`."""
    replicas = fieldset.of_fields([replicas_path])
    return in_order(
        make_entry(owner, _SCALE_VERSION, entry.get("time"), _SCALE_REPLICAS)
        for owner, entry in stored_entries(parent).items()
        if _owns(entry, replicas)
    )


def merge_scale_entries(
    parent: Object, scale: Object, replicas_path: Sequence[str]
) -> list[Object]:
    """The managedFields of the parent after its Scale was written.

    As in the reference, what comes from the Scale has no time, and an updater that kept the
    replicas gets them back in a second entry, since it is known there by another version.
    """
    replicas = fieldset.of_fields([replicas_path])
    scalers = {
        owner for owner, entry in stored_entries(scale).items() if _owns(entry, _SCALE_REPLICAS)
    }
    entries = stored_entries(parent)
    for owner, entry in list(entries.items()):
        if _owns(entry, replicas) and owner in scalers:
            scalers.remove(owner)
        else:
            set_fields(entries, owner, fieldset.difference(entry["fieldsV1"], replicas))
    moved = (make_entry(owner, parent["apiVersion"], None, replicas) for owner in scalers)
    return in_order([*entries.values(), *moved])


def _owns(entry: Object, field: FieldSet) -> bool:
    return bool(fieldset.intersection(entry["fieldsV1"], field))
