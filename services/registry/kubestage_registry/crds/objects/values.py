"""Checks a value against OpenAPI's keywords. A schema is compiled once, into closures."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from kubestage import offloop
from kubestage.api.fielderrors import FieldError, Problem
from kubestage.api.objects import Object
from kubestage.codec.formats import plain_number, show_path
from kubestage_registry.crds.objects.formats import format_test
from kubestage_registry.crds.structure import (
    INT_OR_STRING,
    NO_FIELD,
    compile_pattern,
    fingerprint,
    items_of,
    properties_of,
    values_of,
)

Path = tuple[str | int, ...]


class Finding(NamedTuple):
    anchor: Path
    """The value whose schema objected. If an update leaves that unchanged, it is forgiven."""
    error: FieldError


Check = Callable[[Any, Path, list[Finding]], None]

MAX_FINDINGS = 1000
_FEW = 16
INTEGER_OR_STRING = "integer,string"

_TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_ALLOWED = {name: (kind,) for kind, name in _TYPE_NAMES.items()} | {"number": (int, float)}


def compile_check(schema: Object) -> Check:
    """The check appends what it finds to its last argument."""
    offloop.charge(10)
    anywhere = [*_enum_checks(schema)]
    present = [*anywhere, *_junctor_checks(schema)]
    numbers = [*present, *_number_checks(schema)]
    by_type: dict[type, list[Check]] = {
        type(None): anywhere,
        bool: present,
        int: numbers,
        float: numbers,
        str: [*present, *_string_checks(schema)],
        list: [*present, *_list_checks(schema)],
        dict: [*present, *_object_checks(schema)],
    }
    wanted = INTEGER_OR_STRING if schema.get(INT_OR_STRING) else schema.get("type")
    if wanted:
        allowed = {kind for name in wanted.split(",") for kind in _ALLOWED.get(name, ())}
        for kind in by_type.keys() - allowed - ({type(None)} if schema.get("nullable") else set()):
            by_type[kind] = [_wrong_type(wanted), *by_type[kind]]

    def check(value: Any, path: Path, found: list[Finding]) -> None:
        for part in by_type[type(value)]:
            part(value, path, found)

    return check


def _field(path: Path) -> str:
    return show_path(path) or NO_FIELD


def _invalid(path: Path, value: Any, should: str, problem: Problem = Problem.INVALID) -> Finding:
    return Finding(
        path, FieldError(problem, _field(path), f"{show_path(path)} in body {should}", value)
    )


def _unless(holds: Callable[[Any], Any], finding: Callable[[Any, Path], Finding]) -> Check:
    def check(value: Any, path: Path, found: list[Finding]) -> None:
        if not holds(value):
            found.append(finding(value, path))

    return check


def _should(holds: Callable[[Any], Any], should: str, shown: Any = lambda value: value) -> Check:
    return _unless(holds, lambda value, path: _invalid(path, shown(value), f"should {should}"))


def _wrong_type(wanted: str) -> Check:
    def check(value: Any, path: Path, found: list[Finding]) -> None:
        actual = _TYPE_NAMES[type(value)]
        should = f'must be of type {wanted}: "{actual}"'
        found.append(_invalid(path, actual, should, Problem.TYPE_INVALID))

    return check


def _enum_checks(schema: Object) -> Iterator[Check]:
    if choices := schema.get("enum"):
        plain = [plain_number(c) if type(c) is float else c for c in choices if c is not None]
        known = set(map(fingerprint, plain))
        shown = [c if isinstance(c, str) else fingerprint(c).decode() for c in choices]
        yield _unless(
            lambda value: fingerprint(value) in known,
            lambda value, path: Finding(path, FieldError.not_supported(_field(path), value, shown)),
        )


def _number_checks(schema: Object) -> Iterator[Check]:
    if (least := schema.get("minimum")) is not None:
        if schema.get("exclusiveMinimum"):
            yield _should(lambda number: number > least, f"be greater than {least}")
        else:
            yield _should(lambda number: number >= least, f"be greater than or equal to {least}")
    if (most := schema.get("maximum")) is not None:
        if schema.get("exclusiveMaximum"):
            yield _should(lambda number: number < most, f"be less than {most}")
        else:
            yield _should(lambda number: number <= most, f"be less than or equal to {most}")
    if (factor := schema.get("multipleOf")) is not None:
        yield _should(lambda number: _is_multiple(number, factor), f"be a multiple of {factor}")


def _is_multiple(number: float, factor: float) -> bool:
    if factor <= 0 or (type(number) is int and type(factor) is int):
        return factor > 0 and number % factor == 0
    times = number / factor
    return abs(times) < 2**53 and abs(times - round(times)) <= 1e-9 * abs(times)


def _string_checks(schema: Object) -> Iterator[Check]:
    longest, shortest = schema.get("maxLength"), schema.get("minLength", 0)
    pattern = schema.get("pattern")

    def check(text: str, path: Path, found: list[Finding]) -> None:
        if longest is not None and len(text) > longest:
            found.append(Finding(path, FieldError.too_long(_field(path), longest)))
        elif len(text) < shortest:
            found.append(_invalid(path, text, f"should be at least {shortest} chars long"))
        elif pattern and not _matches(pattern, text):
            found.append(_invalid(path, text, f"should match '{pattern}'"))

    if longest is not None or shortest or pattern:
        yield check
    if test := format_test(name := schema.get("format", "")):
        should = f"must be of type {name}"
        yield _unless(test, lambda text, path: _invalid(path, text, should, Problem.TYPE_INVALID))


def _matches(pattern: str, text: str) -> bool:
    offloop.charge(len(pattern) * len(text) // 100)
    return bool(compile_pattern(pattern).search(text))


def _size_checks(least: int | None, most: int | None, what: str) -> Iterator[Check]:
    if least:
        yield _should(lambda value: len(value) >= least, f"have at least {least} {what}", len)
    if most is not None:
        yield _unless(
            lambda value: len(value) <= most,
            lambda value, path: Finding(path, FieldError.too_many(_field(path), len(value), most)),
        )


def _list_checks(schema: Object) -> Iterator[Check]:
    yield from _size_checks(schema.get("minItems"), schema.get("maxItems"), "items")
    if items := items_of(schema):
        check_item = compile_check(items)

        def check(value: list[Any], path: Path, found: list[Finding]) -> None:
            room = len(found) + MAX_FINDINGS
            for index, item in enumerate(value):
                check_item(item, (*path, index), found)
                if len(found) > room:
                    return

        yield check


def _object_checks(schema: Object) -> Iterator[Check]:
    yield from _size_checks(schema.get("minProperties"), schema.get("maxProperties"), "properties")
    members = {key: compile_check(part) for key, part in properties_of(schema).items()}
    others = compile_check(values) if (values := values_of(schema)) else None
    if schema.get("additionalProperties") is False:
        others = _forbidden_property
    required = schema.get("required", ())

    def check(value: Object, path: Path, found: list[Finding]) -> None:
        for key, member in value.items():
            if check_member := members.get(key, others):
                check_member(member, (*path, key), found)
        if len(required) > _FEW:
            offloop.charge(len(required))
        for key in required:
            if key not in value:
                found.append(Finding(path, FieldError.required(show_path((*path, key)))))

    if members or others or required:
        yield check


def _forbidden_property(_: Any, path: Path, found: list[Finding]) -> None:
    found.append(_invalid(path[:-1], path[-1], f"has the forbidden property {path[-1]}"))


def _junctor_checks(schema: Object) -> Iterator[Check]:
    for junctor in ("anyOf", "oneOf", "allOf"):
        if branches := schema.get(junctor):
            yield _junctor(junctor, [compile_check(branch) for branch in branches])
    if "not" in schema:
        yield _junctor("not", [compile_check(schema["not"])])


def _junctor(junctor: str, branches: list[Check]) -> Check:
    passing, demand = {
        "anyOf": (range(1, len(branches) + 1), "must validate at least one schema"),
        "oneOf": ((1,), "must validate one and only one schema"),
        "allOf": ((len(branches),), "must validate all the schemas"),
        "not": ((0,), "must not validate the schema"),
    }[junctor]

    def check(value: Any, path: Path, found: list[Finding]) -> None:
        outcomes: list[list[Finding]] = [[] for _ in branches]
        for branch, outcome in zip(branches, outcomes, strict=True):
            offloop.charge(2)
            branch(value, path, outcome)
        passed = outcomes.count([])
        if passed in passing:
            return
        detail = f'"{show_path(path)}" {demand} ({junctor})'
        found.append(Finding(path, FieldError.invalid(NO_FIELD, "", detail)))
        # Of branches that are choices, only the nearest miss is explained.
        explained = outcomes if junctor == "allOf" else [] if passed else [min(outcomes, key=len)]
        found += [Finding(path, each.error) for outcome in explained for each in outcome]

    return check
