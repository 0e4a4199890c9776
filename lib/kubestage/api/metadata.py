"""Validation of ObjectMeta and its parts, for objects and for the templates inside them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from kubestage.api import names
from kubestage.api.fielderrors import FieldError, cut
from kubestage.api.objects import Object
from kubestage.api.quoting import quoted

Errors = Iterator[FieldError]

ANNOTATION_BYTES = 256 * 1024
ORPHAN = "orphan"
FOREGROUND = "foregroundDeletion"
_STANDARD_FINALIZERS = ("kubernetes", ORPHAN, FOREGROUND)

# A cluster uses the same few keys over and over.
_remembered_key_problems = lru_cache(4096)(names.qualified_name)


def _key_problems(key: str) -> list[str]:
    return _remembered_key_problems(key) if len(key) < 320 else names.qualified_name(key)


def _invalid(path: str, value: str, problems: list[str]) -> list[FieldError]:
    return [FieldError.invalid(path, value, problem) for problem in problems]


def label_errors(labels: Mapping[str, str] | None, path: str) -> Errors:
    for key, value in (labels or {}).items():
        if problems := _key_problems(key):
            yield from _invalid(path, key, problems)
        if problems := names.label_value(value):
            yield from _invalid(path, value, problems)


def annotation_errors(annotations: Mapping[str, str] | None, path: str) -> Errors:
    size = 0
    for key, value in (annotations or {}).items():
        if problems := _key_problems(key.lower()):
            yield from _invalid(path, key, problems)
        size += len(key.encode()) + len(value.encode())
    if size > ANNOTATION_BYTES:
        yield FieldError.too_long(path, ANNOTATION_BYTES)


def finalizer_errors(finalizers: Sequence[str], path: str) -> Errors:
    for finalizer in finalizers:
        yield from _invalid(path, finalizer, names.qualified_name(finalizer))
    if ORPHAN in finalizers and FOREGROUND in finalizers:
        yield FieldError.invalid(
            path, finalizers, f"finalizer {ORPHAN} and {FOREGROUND} cannot be both set"
        )


def unprefixed_finalizer_errors(finalizers: Sequence[str], path: str) -> Errors:
    """The older built-in kinds also want a domain on every finalizer but Kubernetes' own."""
    for index, finalizer in enumerate(finalizers):
        if "/" not in finalizer and finalizer not in _STANDARD_FINALIZERS:
            why = "name is neither a standard finalizer name nor is it fully qualified"
            yield FieldError.invalid(f"{path}[{index}]", finalizer, why)


def owner_errors(owners: Sequence[Object], path: str) -> Errors:
    controller = ""
    for owner in owners:
        api_version = owner.get("apiVersion", "")
        if api_version.count("/") > 1 or not api_version.rpartition("/")[2]:
            yield FieldError.invalid(f"{path}.apiVersion", api_version, "version must not be empty")
        for key in ("kind", "name", "uid"):
            if not owner.get(key):
                yield FieldError.invalid(f"{path}.{key}", "", "must not be empty")
        if (api_version, owner.get("kind")) == ("v1", "Event"):
            yield FieldError.invalid(path, owner, "an Event cannot be an owner")
        if owner.get("controller"):
            this = cut(f"{owner.get('kind')}/{owner.get('name')}", names.LONGEST_SUBDOMAIN)
            if controller:
                why = "Only one reference can have Controller set to true. "
                why += f'Found "true" in references for {controller} and {this}'
                yield FieldError.invalid(path, owners, why)
            controller = controller or this


def _name_errors(metadata: Object, rule: names.NameRule, path: str) -> Errors:
    if prefix := metadata.get("generateName"):
        # A prefix may end in a dash, since more will follow it.
        masked = prefix[:-2] + "a" if len(prefix) > 1 and prefix.endswith("-") else prefix
        problems = rule(prefix + "a" if rule is names.path_segment else masked)
        yield from _invalid(f"{path}.generateName", prefix, problems)
    if name := metadata.get("name"):
        yield from _invalid(f"{path}.name", name, rule(name))
    else:
        yield FieldError.required(f"{path}.name", "name or generateName is required")


def metadata_errors(
    metadata: Object, rule: names.NameRule, namespaced: bool, path: str = "metadata"
) -> Errors:
    yield from _name_errors(metadata, rule, path)
    namespace = metadata.get("namespace", "")
    if namespaced and namespace:
        yield from _invalid(f"{path}.namespace", namespace, names.dns_label(namespace))
    elif namespaced:
        yield FieldError.required(f"{path}.namespace")
    elif namespace:
        yield FieldError.forbidden(f"{path}.namespace", "not allowed on this type")
    if (generation := metadata.get("generation", 0)) < 0:
        why = "must be greater than or equal to 0"
        yield FieldError.invalid(f"{path}.generation", generation, why)
    yield from label_errors(metadata.get("labels"), f"{path}.labels")
    yield from annotation_errors(metadata.get("annotations"), f"{path}.annotations")
    yield from owner_errors(metadata.get("ownerReferences", ()), f"{path}.ownerReferences")
    yield from finalizer_errors(metadata.get("finalizers", ()), f"{path}.finalizers")


def metadata_update_errors(new: Object, old: Object, path: str = "metadata") -> Errors:
    if old.get("deletionTimestamp"):
        added = sorted(set(new.get("finalizers", ())) - set(old.get("finalizers", ())))
        if added:
            why = "no new finalizers can be added if the object is being deleted, "
            why += f"found new finalizers []string{{{', '.join(map(quoted, added))}}}"
            yield FieldError.forbidden(f"{path}.finalizers", why)
    for key in ("name", "namespace", "uid", "deletionTimestamp", "deletionGracePeriodSeconds"):
        if new.get(key) != old.get(key):
            yield FieldError.immutable(f"{path}.{key}", new.get(key))
