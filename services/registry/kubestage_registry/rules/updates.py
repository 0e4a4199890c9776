"""Rules about a change. Each takes the new value, then the old."""

import hashlib
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import orjson

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import dig
from kubestage_registry.rules.structure import Errors, Rule

UpdateRule = Callable[[Any, Any], Iterable[FieldError]]
_NULLABLE = ("eventTime", "nodeName")
"""Texts that kube-apiserver shows as null once they are taken away."""


def immutable(*paths: str, why: str = "field is immutable") -> UpdateRule:
    """The fields at these dotted paths keep their values."""
    split = [(path, path.split(".")) for path in paths]

    def check(new: Any, old: Any) -> Errors:
        for path, keys in split:
            if (value := dig(new, *keys)) != (before := dig(old, *keys)):
                is_blank = value is None and isinstance(before, str) and keys[-1] not in _NULLABLE
                yield FieldError.invalid(path, "" if is_blank else value, why)

    return check


def updating(rule: Rule | None, *changes: UpdateRule) -> UpdateRule:
    """The new value obeys `rule`, and the change obeys the others."""

    def check(new: Any, old: Any) -> list[FieldError]:
        errors = list(rule(new)) if rule else []
        for change in changes:
            errors += change(new, old)
        return errors

    return check


def ratcheted(rule: Rule) -> UpdateRule:
    """The new value may keep the faults that the old one was stored with, but gain none."""

    def check(new: Any, old: Any) -> list[FieldError]:
        if not (errors := list(rule(new))):
            return []
        old_errors, digests = list(rule(old)), dict[int, bytes]()

        def identity(error: FieldError) -> Hashable:
            # Each item of a long list may blame the whole list.
            if id(error.value) not in digests:
                written = orjson.dumps(error.value, str, orjson.OPT_SORT_KEYS)
                digests[id(error.value)] = hashlib.sha256(written).digest()
            return error.problem, error.path, error.detail, digests[id(error.value)]

        if not (known := set(map(identity, old_errors))):
            return errors
        return [error for error in errors if identity(error) not in known]

    return check
