"""The status update of kinds whose status writers may not change their metadata either."""

from kubestage.api.objects import Object
from kubestage_registry import rules as r
from kubestage_registry.strategy import Update, Write, keep_spec


def _keep_the_rest(new: Object, old: Object, write: Write) -> None:
    keep_spec(new, old, write)
    for key in ("labels", "annotations", "finalizers", "ownerReferences"):
        new["metadata"].pop(key, None)
        if key in old["metadata"]:
            new["metadata"][key] = old["metadata"][key]


def status_only(rule: r.Rule) -> Update:
    validate = r.updating(r.fields(status=rule))
    return Update(_keep_the_rest, validate, reset_fields=(("spec",), ("metadata",)))
