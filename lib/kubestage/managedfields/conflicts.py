"""The 409 that an apply gets for changing what others own."""

from itertools import groupby, islice
from operator import itemgetter

from kubestage.api.errors import MAX_CAUSES, ApiError
from kubestage.api.fielderrors import cut
from kubestage.api.objects import Object
from kubestage.managedfields import fieldset
from kubestage.managedfields.entries import UPDATE, Owner
from kubestage.managedfields.fieldset import FieldSet

Conflicts = dict[Owner, FieldSet]

_LONGEST_SHOWN = 1000


def conflict_error(conflicts: Conflicts) -> ApiError:
    causes: list[Object] = []
    lines = []
    found = (
        (owner, path)
        for owner in sorted(conflicts, key=_rank)
        for path in fieldset.paths(conflicts[owner])
    )
    for owner, shown in groupby(islice(found, MAX_CAUSES), itemgetter(0)):
        who = cut(_describe(owner), _LONGEST_SHOWN)
        lines.append(f"conflicts with {who}:")
        for _, steps in shown:
            lines.append(f"- {(path := fieldset.describe(steps))}")
            causes.append(
                {"reason": "FieldManagerConflict", "message": f"conflict with {who}", "field": path}
            )
    if more := sum(1 for _ in found):
        lines.append(f"and {more} more")
    if len(causes) == 1:
        summary = f"1 conflict: {causes[0]['message']}: {causes[0]['field']}"
    else:
        summary = f"{len(causes) + more} conflicts: " + "\n".join(lines)
    return ApiError(409, "Conflict", f"Apply failed with {summary}", {"causes": causes})


def _rank(owner: Owner) -> tuple[str, str, str, bool, str]:
    return (*owner[:3], not owner.subresource, owner.subresource)


def _describe(owner: Owner) -> str:
    text = f'"{owner.manager}"'
    if owner.subresource:
        text += f' with subresource "{owner.subresource}"'
    return f"{text} using {owner.api_version}" if owner.operation == UPDATE else text
