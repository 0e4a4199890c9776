"""The 409 that an apply gets for changing what others own."""

from kubestage.api.errors import ApiError
from kubestage.managedfields import fieldset
from kubestage.managedfields.entries import UPDATE, Owner
from kubestage.managedfields.fieldset import FieldSet

Conflicts = dict[Owner, FieldSet]


def conflict_error(conflicts: Conflicts) -> ApiError:
    causes = []
    lines = []
    for owner in sorted(conflicts, key=_rank):
        who = _describe(owner)
        lines.append(f"conflicts with {who}:")
        for path in map(fieldset.describe, fieldset.paths(conflicts[owner])):
            lines.append(f"- {path}")
            causes.append(
                {"reason": "FieldManagerConflict", "message": f"conflict with {who}", "field": path}
            )
    if len(causes) == 1:
        summary = f"1 conflict: {causes[0]['message']}: {causes[0]['field']}"
    else:
        summary = f"{len(causes)} conflicts: " + "\n".join(lines)
    return ApiError(409, "Conflict", f"Apply failed with {summary}", {"causes": causes})


def _rank(owner: Owner) -> tuple[str, str, str, bool, str]:
    return (*owner[:3], not owner.subresource, owner.subresource)


def _describe(owner: Owner) -> str:
    text = f'"{owner.manager}"'
    if owner.subresource:
        text += f' with subresource "{owner.subresource}"'
    return f"{text} using {owner.api_version}" if owner.operation == UPDATE else text
