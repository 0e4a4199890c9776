"""A request's query, and the options that it holds."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import parse_qs

from kubestage.api.booleans import switches_on
from kubestage.api.errors import bad_request, invalid
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage.api.quoting import quoted
from kubestage.api.selectors import parse_fields, parse_labels

_is_integer = re.compile(r"[-+]?[0-9]{1,18}").fullmatch
_LONGEST_MANAGER = 128
_VALIDATION_MODES = ("", "Ignore", "Strict", "Warn")
_POLICIES = ("Foreground", "Background", "Orphan")
UNSAFE_DELETE = "ignoreStoreReadErrorWithClusterBreakingPotential"


class Query:
    def __init__(self, text: str) -> None:
        self._values: Mapping[str, list[str]] = parse_qs(text, True) if text else {}

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def text(self, name: str) -> str:
        return self._values[name][0] if name in self._values else ""

    def switch(self, name: str) -> bool | None:
        """Anything but `0` and `false` is true, as in the reference."""
        return switches_on(self.text(name)) if name in self._values else None

    def integer(self, name: str) -> int | None:
        if name not in self._values:
            return None
        if not _is_integer(text := self.text(name)):
            raise bad_request(f"{name} must be a whole number, not {quoted(text[:100])}")
        return int(text)

    def revision(self) -> int:
        text = self.text("resourceVersion")
        if text and not (_is_integer(text) and text[0].isdigit()):
            raise bad_request(f"invalid resource version: {quoted(text[:100])}")
        return int(text or 0)


def _refuse(kind: str, errors: Iterator[FieldError]) -> None:
    if found := list(errors):
        raise invalid("meta.k8s.io", kind, "", found)


def _dry_run_errors(values: list[str]) -> Iterator[FieldError]:
    if set(values) - {"All"}:
        yield FieldError.not_supported("dryRun", values, ["All"])


@dataclass(frozen=True, slots=True)
class WriteOptions:
    dry_run: bool
    manager: str
    validation: str
    force: bool
    sent: Object
    """As admission is shown them."""


def write_options(query: Query, kind: str, user_agent: str, applying: bool = False) -> WriteOptions:
    manager, validation = query.text("fieldManager"), query.text("fieldValidation")

    def errors() -> Iterator[FieldError]:
        if applying and not manager:
            yield FieldError.required("fieldManager", "is required for apply patch")
        if kind == "PatchOptions" and not applying and "force" in query:
            yield FieldError.forbidden("force", "may not be specified for non-apply patch")
        if len(manager.encode()) > _LONGEST_MANAGER:
            yield FieldError.too_long("fieldManager", _LONGEST_MANAGER)
        if not manager.isprintable():
            yield FieldError.invalid("fieldManager", manager, "must be printable")
        yield from _dry_run_errors(query.all("dryRun"))
        if validation not in _VALIDATION_MODES:
            yield FieldError.not_supported("fieldValidation", validation, _VALIDATION_MODES)

    _refuse(kind, errors())
    sent = {"dryRun": query.all("dryRun"), "fieldManager": manager, "fieldValidation": validation}
    return WriteOptions(
        dry_run="dryRun" in query,
        manager=manager or _manager_of(user_agent),
        validation=validation or "Warn",
        force=bool(query.switch("force")),
        sent={key: value for key, value in sent.items() if value},
    )


def _manager_of(user_agent: str) -> str:
    product = user_agent.partition("/")[0]
    if not product.isprintable():
        product = "".join(filter(str.isprintable, product))
    return product.encode()[:_LONGEST_MANAGER].decode(errors="ignore") or "unknown"


def delete_options_in(query: Query) -> Object:
    """For a delete with no body."""
    preconditions = {key: query.text(key) for key in ("uid", "resourceVersion") if query.text(key)}
    options = {
        "gracePeriodSeconds": query.integer("gracePeriodSeconds"),
        "preconditions": preconditions or None,
        "orphanDependents": query.switch("orphanDependents"),
        "propagationPolicy": query.text("propagationPolicy")
        if "propagationPolicy" in query
        else None,
        "dryRun": query.all("dryRun") or None,
    }
    return {key: value for key, value in options.items() if value is not None}


def check_delete_options(options: Object) -> None:
    def errors() -> Iterator[FieldError]:
        if (policy := options.get("propagationPolicy")) is not None:
            if "orphanDependents" in options:
                why = "orphanDependents and deletionPropagation cannot be both set"
                yield FieldError.invalid("propagationPolicy", policy, why)
            if policy not in _POLICIES:
                yield FieldError.not_supported("propagationPolicy", policy, (*_POLICIES, "nil"))
        yield from _dry_run_errors(options.get("dryRun", []))
        if options.get(UNSAFE_DELETE):
            for other in sorted(options.keys() - {UNSAFE_DELETE, "kind", "apiVersion"}):
                yield FieldError.invalid(UNSAFE_DELETE, True, f"cannot be set with .{other}")

    _refuse("DeleteOptions", errors())


def check_list_options(query: Query, watching: bool) -> None:
    """What cannot be read is reported before what does not fit together."""
    query.integer("limit")
    query.integer("timeoutSeconds")
    parse_labels(query.text("labelSelector"))
    parse_fields(query.text("fieldSelector"))
    match, initial = query.text("resourceVersionMatch"), "sendInitialEvents" in query
    revision, path = query.text("resourceVersion"), "resourceVersionMatch"

    def errors() -> Iterator[FieldError]:
        allowed = ("NotOlderThan",) if watching else ("Exact", "NotOlderThan", "")
        if watching and initial and match != "NotOlderThan":
            why = "sendInitialEvents requires setting resourceVersionMatch to NotOlderThan"
            yield FieldError.forbidden(path, why)
        if match and watching and not initial:
            yield FieldError.forbidden(path, "is forbidden for a watch without sendInitialEvents")
        if match and not watching and not revision:
            yield FieldError.forbidden(path, "is forbidden unless resourceVersion is provided")
        if match and query.text("continue"):
            yield FieldError.forbidden(path, "is forbidden when continue is provided")
        if match and match not in allowed:
            yield FieldError.not_supported(path, match, allowed)
        if match == "Exact" and revision == "0" and not watching:
            yield FieldError.forbidden(path, '"Exact" is forbidden for resourceVersion "0"')
        if initial and not watching:
            yield FieldError.forbidden("sendInitialEvents", "is forbidden for list")

    _refuse("ListOptions", errors())
