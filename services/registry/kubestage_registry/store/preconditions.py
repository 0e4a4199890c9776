"""The words for a precondition that fails, which controllers match on."""

from kubestage.api.errors import ApiError, conflict
from kubestage.api.objects import GroupResource, Object
from kubestage_registry.strategy import Write

WORDS = {"uid": "UID", "resourceVersion": "ResourceVersion"}


def mismatch(word: str, wanted: str, actual: str) -> str:
    return f"Precondition failed: {word} in precondition: {wanted}, {word} in object meta: {actual}"


def stale(write: Write, why: str) -> str:
    """As kube-apiserver's storage reports it, with the usual prefix of a key."""
    steps = ("" if write.dry_run else "registry", write.resource.storage_prefix, write.namespace)
    key = "/".join(filter(None, (*steps, write.name)))
    return (
        f"StorageError: invalid object, Code: 4, Key: /{key}, ResourceVersion: 0, "
        f"AdditionalErrorMsg: {why}"
    )


def unmet(preconditions: Object, obj: Object) -> tuple[str, str, str] | None:
    """The first that fails: its word, the value that it wants, and the object's."""
    for key, word in WORDS.items():
        wanted, actual = preconditions.get(key), obj["metadata"].get(key, "")
        if wanted is not None and wanted != actual:
            return word, wanted, actual
    return None


def refused_deletion(
    kind: GroupResource, name: str, word: str, wanted: str, actual: str
) -> ApiError:
    fate = "deleted and then recreated" if word == "UID" else "modified"
    why = (
        f"the {word} in the precondition ({wanted}) does not match the {word} in record ({actual})"
    )
    return conflict(kind, name, f"{why}. The object might have been {fate}")
