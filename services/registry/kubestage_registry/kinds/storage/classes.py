"""StorageClasses and VolumeAttributesClasses."""

from collections.abc import Iterator

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry import rules as r
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import annotation, kind
from kubestage_registry.rules.placement import RETIRED_LABELS
from kubestage_registry.rules.tables import AGE, NAME, column
from kubestage_registry.strategy import Delete, Table

_PARAMETER_BYTES = 256 * 1024
_MOST_PARAMETERS = 512
_DEFAULT_MARKS = tuple(
    f"storageclass.{domain}/is-default-class" for domain in ("kubernetes.io", "beta.kubernetes.io")
)


def small_map(values: dict[str, str]) -> r.Errors:
    if (
        sum(len(key.encode()) + len(text.encode()) for key, text in values.items())
        > _PARAMETER_BYTES
    ):
        yield FieldError.too_long("", _PARAMETER_BYTES)


_parameters = r.all_of(
    small_map,
    r.when(
        lambda values: len(values) > _MOST_PARAMETERS,
        lambda _: [FieldError.too_long("", _MOST_PARAMETERS)],
    ),
    r.entries(r.must(bool, "a key may not be empty"), keyed=False),
)
_provisioner = r.required(lambda name: r.qualified_name(name.lower()))


def _unchanged(*keys: str) -> r.UpdateRule:
    return lambda new, old: [
        FieldError.forbidden(key, f"updates to {key} are forbidden.")
        for key in keys
        if new.get(key) != old.get(key)
    ]


def _repeated_terms(terms: list[Object]) -> r.Errors:
    first: dict[object, int] = {}
    for index, term in enumerate(terms):
        listed = term.get("matchLabelExpressions", ())
        meaning = {each["key"]: frozenset(each["values"] or ()) for each in listed}
        if not meaning or first.setdefault(frozenset(meaning.items()), index) != index:
            yield FieldError.duplicate(f"[{index}].matchLabelExpressions", "")


_topology = r.fields(
    matchLabelExpressions=r.all_of(
        r.unique("key"), r.each(r.fields(key=r.qualified_name, values=r.required(r.unique())))
    )
)


def _warnings(storage_class: Object) -> Iterator[str]:
    for position, term in enumerate(storage_class.get("allowedTopologies", ())):
        for index, each in enumerate(term.get("matchLabelExpressions", ())):
            if advice := RETIRED_LABELS.get(each["key"]):
                yield f"allowedTopologies[{position}].matchLabelExpressions[{index}].key: {advice}"


def _marked_name(storage_class: Object) -> str:
    is_default = any(annotation(storage_class, key) == "true" for key in _DEFAULT_MARKS)
    return f"{storage_class['metadata']['name']}{' (default)' if is_default else ''}"


STORAGE_CLASS = kind(
    r.fields(
        provisioner=_provisioner,
        parameters=_parameters,
        reclaimPolicy=r.optional(r.one_of("Delete", "Retain")),
        volumeBindingMode=r.one_of("Immediate", "WaitForFirstConsumer"),
        allowedTopologies=r.all_of(r.each(_topology), _repeated_terms),
    ),
    _unchanged("parameters", "provisioner", "reclaimPolicy"),
    r.immutable("volumeBindingMode"),
    warn=_warnings,
    defaults=defaults(reclaimPolicy="Delete", volumeBindingMode="Immediate"),
    delete=Delete(returns_object=True),
    table=Table.of(
        (NAME[0], _marked_name),
        column("Provisioner", "What makes its volumes.", "provisioner"),
        column("ReclaimPolicy", "What becomes of a released volume.", "reclaimPolicy"),
        column("VolumeBindingMode", "When a claim is bound.", "volumeBindingMode"),
        column(
            "AllowVolumeExpansion",
            "Whether its volumes can grow.",
            lambda storage_class: storage_class.get("allowVolumeExpansion", False),
        ),
        AGE,
    ),
)

VOLUME_ATTRIBUTES_CLASS = kind(
    r.fields(
        driverName=_provisioner,
        parameters=r.required(_parameters),
    ),
    _unchanged("driverName", "parameters"),
    delete=Delete(returns_object=True),
    table=Table.of(NAME, column("DriverName", "Its CSI driver.", "driverName"), AGE),
)
