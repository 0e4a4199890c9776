"""What a definition's status should say, worked out with no I/O."""

from collections.abc import Iterable

from kubestage.api.objects import Object, dig, timestamp
from kubestage.api.urls import parse_request_url
from kubestage_registry.crds.checks.versions import violations
from kubestage_registry.crds.conversion import has_usable_bundle

APPROVAL = "api-approved.kubernetes.io"
CLEANUP_FINALIZER = "customresourcecleanup.apiextensions.k8s.io"

_PROTECTED_DOMAINS = (".k8s.io", ".kubernetes.io")
_RESOURCE_NAMES = ("plural", "singular", "shortNames")
_KIND_NAMES = ("kind", "listKind")


def has_condition(crd: Object, kind: str) -> bool:
    conditions = dig(crd, "status", "conditions") or ()
    return any(each["type"] == kind and each["status"] == "True" for each in conditions)


def set_condition(status: Object, kind: str, holds: bool, reason: str, message: str) -> None:
    """Replaces the list of conditions, which may be shared, and leaves the old one as it was."""
    conditions = {each["type"]: each for each in status.get("conditions") or ()}
    former = conditions.get(kind, {})
    since = former.get("lastTransitionTime") if former.get("status") == str(holds) else timestamp()
    conditions[kind] = {
        "type": kind,
        "status": str(holds),
        "lastTransitionTime": since,
        "reason": reason,
        "message": message,
    }
    status["conditions"] = list(conditions.values())


def approval_of(crd: Object) -> str | None:
    """For one of Kubernetes' own groups, the state of its approval, as a condition's reason."""
    if not f".{crd['spec']['group']}".endswith(_PROTECTED_DOMAINS):
        return None
    note = dig(crd, "metadata", "annotations", APPROVAL)
    if not note:
        return "MissingAnnotation"
    if note.startswith("unapproved"):
        return "UnapprovedAnnotation"
    try:
        url = parse_request_url(note)
    except ValueError:
        return "InvalidAnnotation"
    return "ApprovedAnnotation" if url.scheme and url.host else "InvalidAnnotation"


def due_status(crd: Object, rivals: Iterable[Object]) -> Object:
    """`rivals` are the accepted names of the other definitions in its group."""
    status = dict(crd["status"])
    wanted = crd["spec"]["names"]
    # One that holds all its names has no rival, however large its group.
    _accept_names(wanted, status, [] if wanted == status["acceptedNames"] else list(rivals))
    if not has_condition(crd, "Established"):
        if not has_condition({"status": status}, "NamesAccepted"):
            verdict = False, "NotAccepted", "not all names are accepted"
        elif not has_usable_bundle(crd):
            verdict = False, "InvalidCABundle", "The conversion webhook CABundle is invalid"
        else:
            verdict = True, "InitialNamesAccepted", "the initial names have been accepted"
        set_condition(status, "Established", *verdict)
    if state := approval_of(crd):
        note = dig(crd, "metadata", "annotations", APPROVAL) or ""
        approved = state == "ApprovedAnnotation"
        message = f"approved in {note}" if approved else f'not approved: "{note}"'
        set_condition(status, "KubernetesAPIApprovalPolicyConformant", approved, state, message)
    if errors := violations(crd["spec"]):
        listed = str(errors[0]) if len(errors) == 1 else f"[{', '.join(map(str, errors))}]"
        set_condition(status, "NonStructuralSchema", True, "Violations", listed)
    else:
        status["conditions"] = [
            c for c in status["conditions"] if c["type"] != "NonStructuralSchema"
        ]
    return status


def _accept_names(wanted: Object, status: Object, rivals: list[Object]) -> None:
    """A name that another definition holds is refused, and the one accepted before stays."""
    accepted = dict(status["acceptedNames"])
    verdict = True, "NoConflicts", "no conflicts found"
    for keys in (_RESOURCE_NAMES, _KIND_NAMES):
        taken = {name for rival in rivals for key in keys for name in _listed(rival, key)}
        for key in keys:
            new = [name for name in _listed(wanted, key) if name not in _listed(accepted, key)]
            if clashes := [f'"{name}" is already in use' for name in new if name in taken]:
                message = clashes[0] if len(clashes) == 1 else f"[{', '.join(clashes)}]"
                verdict = False, f"{key[0].upper()}{key[1:]}Conflict", message
            else:
                _copy(wanted, accepted, key)
    _copy(wanted, accepted, "categories")
    status["acceptedNames"] = accepted
    set_condition(status, "NamesAccepted", *verdict)


def _listed(names: Object, key: str) -> list[str]:
    value = names.get(key) or []
    return [value] if isinstance(value, str) else value


def _copy(source: Object, target: Object, key: str) -> None:
    if key in source:
        target[key] = source[key]
    else:
        target.pop(key, None)
