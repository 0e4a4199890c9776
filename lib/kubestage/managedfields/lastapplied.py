"""Lets kubectl move between client-side and server-side apply, in both directions."""

import orjson

from kubestage.api.objects import Object, dig
from kubestage.managedfields import fieldset, values
from kubestage.managedfields.compare import compare
from kubestage.managedfields.fieldset import FieldSet
from kubestage.managedfields.shape import Shape

KUBECTL = "kubectl"
ANNOTATION = "kubectl.kubernetes.io/last-applied-configuration"
_MAX_ANNOTATION_BYTES = 256 << 10


def applied_by_client(live: Object, shape: Shape) -> FieldSet:
    """The fields that still hold what client-side apply put there, which kubectl may take over."""
    try:
        last = orjson.loads(dig(live, "metadata", "annotations", ANNOTATION) or "")
    except orjson.JSONDecodeError:
        return {}
    if dig(last, "apiVersion") != live.get("apiVersion") or any(values.problems(last, shape)):
        return {}
    changed = fieldset.union(*compare(last, live, shape))
    return fieldset.difference(values.fields_of(last, shape), changed)


def refresh_annotation(metadata: Object, applied: Object) -> None:
    """Keeps an existing annotation current, so that a later client-side apply is right."""
    if not dig(metadata, "annotations", ANNOTATION):
        return
    own = dig(applied, "metadata", "annotations")
    if own:
        others = {key: value for key, value in own.items() if key != ANNOTATION}
        applied = applied | {"metadata": applied["metadata"] | {"annotations": others}}
    annotations = metadata["annotations"] | {ANNOTATION: fieldset.go_json(applied) + "\n"}
    size = sum(len(f"{key}{value}".encode()) for key, value in annotations.items())
    if size > _MAX_ANNOTATION_BYTES:
        del annotations[ANNOTATION]
    metadata["annotations"] = annotations
