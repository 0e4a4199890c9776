"""ControllerRevision."""

from kubestage.api.objects import GroupResource, Object
from kubestage_registry.rules import fields, immutable, must, non_negative, required, updating
from kubestage_registry.rules.tables import AGE, NAME, NONE, column
from kubestage_registry.strategy import Create, Strategy, Table, Update

_rule = fields(
    data=required(
        must(lambda data: isinstance(data, dict), "must be a JSON object"), empty=(None,)
    ),
    revision=non_negative,
)


def _controller(revision: Object) -> str:
    for owner in revision["metadata"].get("ownerReferences", ()):
        if owner.get("controller"):
            kind = GroupResource(owner["apiVersion"].rpartition("/")[0], owner["kind"])
            return f"{str(kind).lower()}/{owner['name']}"
    return NONE


STRATEGY = Strategy(
    prefixed_finalizers=True,
    create=Create(validate=_rule),
    update=Update(validate=updating(_rule, immutable("data"))),
    table=Table.of(
        NAME,
        column("Controller", "The object whose history it is.", _controller),
        column("Revision", "Its place in that history.", "revision"),
        AGE,
    ),
)
