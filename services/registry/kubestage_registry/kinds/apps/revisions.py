"""ControllerRevision."""

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import GroupResource, Object
from kubestage_registry.rules import (
    Errors,
    all_of,
    fields,
    immutable,
    non_negative,
    updating,
)
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.tables import AGE, NAME, NONE, column
from kubestage_registry.strategy import Create, Table, Update

_numbered = fields(revision=non_negative)


def _holds_an_object(revision: Object) -> Errors:
    if not isinstance(revision.get("data"), dict):
        yield FieldError.required("data", "must be a JSON object")


def _controller(revision: Object) -> str:
    for owner in revision["metadata"].get("ownerReferences", ()):
        if owner.get("controller"):
            kind = GroupResource(owner["apiVersion"].rpartition("/")[0], owner["kind"])
            return f"{str(kind).lower()}/{owner['name']}"
    return NONE


STRATEGY = kind(
    create=Create(validate=all_of(_numbered, _holds_an_object)),
    update=Update(validate=updating(_numbered, immutable("data"))),
    table=Table.of(
        NAME,
        column("Controller", "The object whose history it is.", _controller),
        column("Revision", "Its place in that history.", "revision"),
        AGE,
    ),
)
