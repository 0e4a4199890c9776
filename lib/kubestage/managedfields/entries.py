"""The entries of `metadata.managedFields`: who they belong to, their order, and their number."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from kubestage.api.objects import Object
from kubestage.managedfields import fieldset
from kubestage.managedfields.fieldset import FieldSet

APPLY = "Apply"
UPDATE = "Update"
MAX_UPDATERS = 10
_OLDEST_UPDATERS = "ancient-changes"


class Owner(NamedTuple):
    manager: str
    operation: str
    api_version: str
    """Empty for an applier, which has one entry whichever version it uses."""
    subresource: str


Entries = dict[Owner, Object]


def owner_of(entry: Object) -> Owner:
    operation = entry["operation"]
    version = "" if operation == APPLY else entry["apiVersion"]
    return Owner(entry.get("manager", ""), operation, version, entry.get("subresource", ""))


def make_entry(owner: Owner, api_version: str, time: str | None, fields: FieldSet) -> Object:
    entry: Object = {"manager": owner.manager} if owner.manager else {}
    entry["operation"] = owner.operation
    entry["apiVersion"] = api_version
    if time:
        entry["time"] = time
    entry["fieldsType"] = "FieldsV1"
    entry["fieldsV1"] = fields
    if owner.subresource:
        entry["subresource"] = owner.subresource
    return entry


def set_fields(entries: Entries, owner: Owner, fields: FieldSet) -> None:
    """Entries are shared with the stored object, so a changed one is a copy."""
    if not fields:
        del entries[owner]
    elif fields is not entries[owner]["fieldsV1"]:
        entries[owner] = entries[owner] | {"fieldsV1": fields}


def stored_entries(obj: Object | None) -> Entries:
    """The entries of an object that the server wrote."""
    listed = (obj.get("metadata") or {}).get("managedFields") if obj else None
    try:
        return {owner_of(entry): entry for entry in listed or () if entry.get("fieldsV1")}
    except KeyError:
        return {}


def sent_entries(listed: Any) -> Entries | None:
    """The entries that a client wrote, or None if any cannot be read."""
    if not isinstance(listed, list) or not all(map(_well_formed, listed)):
        return None
    try:
        return {
            owner_of(entry): entry | {"fieldsV1": fieldset.normalized(entry.get("fieldsV1") or {})}
            for entry in listed
        }
    except ValueError:
        return None


def _well_formed(entry: Any) -> bool:
    if not isinstance(entry, dict):
        return False
    texts = (entry.get(name) or "" for name in ("manager", "apiVersion", "subresource", "time"))
    return (
        all(isinstance(text, str) for text in texts)
        and entry.get("operation") in (APPLY, UPDATE)
        and bool(entry.get("apiVersion"))
        and entry.get("fieldsType") == "FieldsV1"
    )


def valid_entries(entries: Any) -> bool:
    return not entries or sent_entries(entries) is not None


def in_order(entries: Iterable[Object]) -> list[Object]:
    return sorted(entries, key=_rank)


def _rank(entry: Object) -> tuple[str, ...]:
    return (
        entry["operation"],
        entry.get("time") or "",
        entry.get("manager", ""),
        entry["apiVersion"],
        entry.get("subresource", ""),
    )


def cap_updaters(entries: Entries) -> None:
    """Folds the oldest updaters into one entry per version, until few enough are left."""
    updaters = [entry for owner, entry in entries.items() if owner.operation == UPDATE]
    excess = len(updaters) - MAX_UPDATERS
    oldest: dict[str, Owner] = {}
    folded: dict[Owner, list[FieldSet]] = {}
    for entry in in_order(updaters):
        if excess <= 0:
            break
        owner, version = owner_of(entry), entry["apiVersion"]
        first = oldest.setdefault(version, owner)
        bucket = Owner(_OLDEST_UPDATERS, UPDATE, version, "")
        if owner in (first, bucket):
            continue
        start = entries.pop(bucket if bucket in entries else first)["fieldsV1"]
        folded.setdefault(bucket, [start]).append(entries.pop(owner)["fieldsV1"])
        entries[bucket] = make_entry(bucket, version, entry.get("time"), {})
        excess -= 1
    for bucket, sets in folded.items():
        entries[bucket]["fieldsV1"] = fieldset.union_of(sets)


def only_times_differ(old_entries: list[Object] | None, new_entries: list[Object] | None) -> bool:
    """True also if nothing differs. Times decide the order, so that is ignored too."""
    old, new = old_entries or [], new_entries or []
    return old == new or (len(old) == len(new) and _timeless(old) == _timeless(new))


def _timeless(entries: list[Object]) -> list[Object]:
    names = ("manager", "operation", "apiVersion", "subresource")
    timeless = [entry | {"time": None} for entry in entries]
    return sorted(timeless, key=lambda entry: [entry.get(name, "") for name in names])
