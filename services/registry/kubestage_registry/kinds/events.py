"""Events: one store under two groups. The newer group renames fields and is stricter.

Rules and columns are written once, for the core form, whose paths both groups report.
"""

import math
from dataclasses import replace

from kubestage.api import metadata, names
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage_registry import rules as r
from kubestage_registry.api import Api
from kubestage_registry.flags.events import EVENT_TTL
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.tables import NAME, column, since, value_at
from kubestage_registry.strategy import Create, Delete, Table, Update

_TO_NEWER = {
    "involvedObject": "regarding",
    "message": "note",
    "reportingComponent": "reportingController",
    "source": "deprecatedSource",
    "firstTimestamp": "deprecatedFirstTimestamp",
    "lastTimestamp": "deprecatedLastTimestamp",
    "count": "deprecatedCount",
}
_TO_CORE = {newer: core for core, newer in _TO_NEWER.items()}
_REFERENCE = ("kind", "namespace", "name", "uid", "apiVersion", "resourceVersion", "fieldPath")


def convert(event: Object, api_version: str) -> Object:
    renamed = _TO_CORE if api_version == "v1" else _TO_NEWER
    return {renamed.get(k, k): value for k, value in event.items()} | {"apiVersion": api_version}


def _namespace_errors(event: Object) -> r.Errors:
    own, involved = event["metadata"].get("namespace"), dig(event, "involvedObject", "namespace")
    if event.get("eventTime"):
        agrees = involved or own in ("default", "kube-system")
    else:
        agrees = own == (involved or "default")
    if not agrees:
        why = "does not match event.namespace"
        yield FieldError.invalid("involvedObject.namespace", involved or "", why)


def _at_most(limit: int) -> r.Rule:
    error = FieldError.invalid("", "", f"can have at most {limit} characters")
    return lambda text: [error] if len(text.encode()) > limit else []


def _basics(controller_path: str) -> r.Rule:
    controller = r.at(controller_path, r.required(), r.qualified_name)
    timed = r.fields(
        lambda event: controller(event.get("reportingComponent", "")),
        reportingInstance=r.required(_at_most(128)),
        action=r.required(_at_most(128)),
        reason=r.required(_at_most(128)),
        message=_at_most(1024),
    )
    return r.all_of(_namespace_errors, r.when(lambda event: event.get("eventTime"), timed))


_CORE_RULE, _NEWER_RULE = _basics("reportingComponent"), _basics("reportingController")
_unset = r.must(lambda value: not value, "needs to be unset")
_series = r.fields(series=r.fields(count=r.always(0, r.at_least(2)), lastObservedTime=r.required()))
_NEW_EVENT = r.fields(
    _NEWER_RULE,
    _series,
    lambda event: metadata.metadata_errors(event["metadata"], names.dns_subdomain, True),
    eventTime=r.required(),
    type=r.always("", r.must(("Normal", "Warning").__contains__, "must be Normal or Warning")),
    firstTimestamp=_unset,
    lastTimestamp=_unset,
    count=_unset,
    source=_unset,
)
_unchanged = r.immutable(
    *(key for key in _TO_NEWER if key != "reportingComponent"),
    *("reason", "type", "eventTime", "action", "related", "reportingInstance"),
)


def _newer_change_errors(newer: Object, old_newer: Object) -> r.Errors:
    event, old = convert(newer, "v1"), convert(old_newer, "v1")
    yield from _NEWER_RULE(event)
    if event.get("series") != old.get("series"):
        yield from _series(event)
    yield from _unchanged(event, old)
    yield from r.immutable("reportingController")(newer, old_newer)


def _first_seen(event: Object) -> str:
    return since(event.get("firstTimestamp") or event.get("eventTime"))


def _last_seen(event: Object) -> str:
    if (series := event.get("series")) is not None:
        return since(series.get("lastObservedTime"))
    return since(event["lastTimestamp"]) if event.get("lastTimestamp") else _first_seen(event)


def _count(event: Object) -> int:
    count: int = event["series"].get("count", 0) if "series" in event else event.get("count", 1)
    return count


def _subject(event: Object) -> str:
    kind, name = (dig(event, "involvedObject", key) or "" for key in ("kind", "name"))
    return f"{kind.lower()}/{name}" if name else kind.lower()


def _component(event: Object) -> str:
    return dig(event, "source", "component") or event.get("reportingComponent") or ""


def _source(event: Object) -> str:
    host = dig(event, "source", "host") or event.get("reportingInstance")
    return f"{_component(event)}, {host}" if host else _component(event)


_TABLE = Table.of(
    column("Last Seen", "When it last happened.", _last_seen),
    column("Type", "Normal or Warning.", "type"),
    column("Reason", "Why, in a word.", "reason"),
    column("Object", "What it is about.", _subject),
    column("Subobject", "Which part of that.", "involvedObject.fieldPath", wide=True),
    column("Source", "Who reported it.", _source, wide=True),
    column("Message", "What happened.", lambda event: event.get("message", "").strip()),
    column("First Seen", "When it first happened.", _first_seen, wide=True),
    column("Count", "How often it happened.", _count, wide=True),
    (replace(NAME[0], priority=1), NAME[1]),
)
_SELECTABLE = (*(f"involvedObject.{key}" for key in _REFERENCE), "reason", "type")


def install(api: Api) -> None:
    core = kind(
        name=names.path_segment,
        prefixed_finalizers=False,
        rechecks_prefix=False,
        create=Create(validate=_CORE_RULE),
        update=Update(validate=r.updating(_CORE_RULE)),
        delete=Delete(collectable=False),
        create_on_update=True,
        time_to_live=math.ceil(api.context.settings[EVENT_TTL]),
        fields={path: value_at(path) for path in (*_SELECTABLE, "reportingComponent")}
        | {"source": _component},
        table=_TABLE,
    )
    newer = replace(
        core,
        create=Create(validate=lambda event: _NEW_EVENT(convert(event, "v1"))),
        update=Update(validate=_newer_change_errors),
        prefixed_finalizers=True,
        fields={},
        field_aliases={path.replace("involvedObject", "regarding"): path for path in _SELECTABLE}
        | {"reportingController": "reportingComponent"},
        table=replace(_TABLE, cells=lambda event: _TABLE.cells(convert(event, "v1"))),
    )
    api.define("", "events", core)
    api.define("events.k8s.io", "events", newer)
    api.conversion("", "events", convert)
