"""Checks a value against OpenAPI's keywords. A schema is compiled once, into closures."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from kubestage import offloop
from kubestage.api.fielderrors import FieldError, Problem
from kubestage.api.objects import Object
from kubestage.api.quoting import bare, quoted
from kubestage.codec.formats import plain_number, show_path
from kubestage_registry.crds.objects.formats import format_test
from kubestage_registry.crds.structure import (
    INT_OR_STRING,
    NO_FIELD,
    compile_pattern,
    fingerprint,
    items_of,
    member_of,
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
        if int in allowed and float not in allowed:
            by_type[float][0] = _unless_whole(by_type[float][0])
    if format_test(name := schema.get("format", "")) and wanted in (None, "string"):
        # Beside a format, the reference names that in place of the type, and lets a list by.
        by_type[list] = by_type[list][bool(wanted) :]
        for kind, actual in ((int, "int64"), (float, "float64"), (bool, ""), (dict, "")):
            by_type[kind] = [_wrong_type(name, actual), *by_type[kind][bool(wanted) :]]

    def check(value: Any, path: Path, found: list[Finding]) -> None:
        for part in by_type[type(value)]:
            part(value, path, found)

    return check


def placed(outer: str, error: FieldError) -> FieldError:
    """For a value that was checked as if it were the whole object."""
    return replace(error, path=outer if error.path == NO_FIELD else f"{outer}.{error.path}")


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


def _wrong_type(wanted: str, shown: str | None = None) -> Check:
    def check(value: Any, path: Path, found: list[Finding]) -> None:
        actual = _TYPE_NAMES[type(value)] if shown is None else shown
        should = f'must be of type {wanted}: "{actual}"'
        found.append(_invalid(path, actual, should, Problem.TYPE_INVALID))

    return check


def _unless_whole(refuse: Check) -> Check:
    def check(number: float, path: Path, found: list[Finding]) -> None:
        if not _is_whole(number):
            refuse(number, path, found)

    return check


def _is_whole(number: float) -> bool:
    return abs(number) < 2**53 and abs(number - round(number)) <= 1e-9 * abs(number)


def _enum_checks(schema: Object) -> Iterator[Check]:
    if choices := schema.get("enum"):
        plain = [plain_number(c) if type(c) is float else c for c in choices if c is not None]
        known = set(map(fingerprint, plain))
        shown = [c if isinstance(c, str) else fingerprint(c).decode() for c in choices]
        yield _unless(
            # Against a whole number, a fraction is cut off.
            lambda value: (
                fingerprint(value) in known
                or (
                    type(value) is float and abs(value) < 2**63 and fingerprint(int(value)) in known
                )
            ),
            lambda value, path: Finding(path, FieldError.not_supported(_field(path), value, shown)),
        )


def _number_checks(schema: Object) -> Iterator[Check]:
    for keyword, word, inclusive, exclusive in (
        ("minimum", "greater", operator.ge, operator.gt),
        ("maximum", "less", operator.le, operator.lt),
    ):
        if (limit := schema.get(keyword)) is not None:
            is_exclusive = schema.get(f"exclusive{keyword.title()}")
            should = f"be {word} than" if is_exclusive else f"be {word} than or equal to"
            yield _against(limit, exclusive if is_exclusive else inclusive, should)
    if (factor := schema.get("multipleOf")) is not None:
        yield _against(factor, _is_multiple, "be a multiple of")


def _against(given: float, holds: Callable[[float, float], bool], should: str) -> Check:
    def check(number: float, path: Path, found: list[Finding]) -> None:
        # For a whole number, the reference cuts off the limit's fraction.
        limit = int(given) if type(number) is int and abs(given) < 2**63 else float(given)
        if holds is _is_multiple and limit <= 0:
            why = (
                f"factor MultipleOf declared for {show_path(path)} must be positive: {bare(limit)}"
            )
            found.append(Finding(path, FieldError.invalid(_field(path), limit, why)))
        elif not holds(number, limit):
            found.append(_invalid(path, number, f"should {should} {bare(limit)}"))

    return check


def _is_multiple(number: float, factor: float) -> bool:
    if type(number) is int and type(factor) is int:
        return number % factor == 0
    return _is_whole(1 / factor * number if factor < 1 else number / factor)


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
        yield _unless(
            test,
            lambda text, path: _invalid(
                path, text, f"must be of type {name}: {quoted(text)}", Problem.TYPE_INVALID
            ),
        )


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
    outer, key = path[:-1], path[-1]
    detail = f"{show_path(outer)}.{key} in body is a forbidden property"
    found.append(Finding(outer, FieldError.invalid(_field(outer), key, detail)))


def _junctor_checks(schema: Object) -> Iterator[Check]:
    for junctor in ("anyOf", "oneOf", "allOf"):
        if branches := schema.get(junctor):
            yield _junctor(junctor, branches)
    if "not" in schema:
        yield _junctor("not", [schema["not"]])


def _unmet(junctor: str, passed: int, count: int) -> str:
    if junctor == "anyOf":
        return "" if passed else "must validate at least one schema (anyOf)"
    if junctor == "oneOf":
        found = f"Found {passed} valid alternatives" if passed else "Found none valid"
        return "" if passed == 1 else f"must validate one and only one schema (oneOf). {found}"
    if junctor == "allOf":
        found = "" if passed else ". None validated"
        return "" if passed == count else f"must validate all the schemas (allOf){found}"
    return "must not validate the schema (not)" if passed else ""


def _reach(schema: Object, value: Any) -> int:
    """How many checks a schema makes of a value, counted as the reference counts them."""
    offloop.charge(5)
    if value is None:
        return 1
    count = 6 if type(value) in (int, float, list) else 4 if type(value) is bool else 5
    if format_test(schema.get("format", "")):
        count += 2 + (type(value) is str)
    if "type" in schema:
        count += 1 + (type(value) in _ALLOWED.get(schema["type"], ()))
    if type(value) is dict:
        parts = ((member_of(schema, key), member) for key, member in value.items())
        count += sum(_reach(part, member) for part, member in parts if part is not None)
    elif type(value) is list and (items := items_of(schema)) is not None:
        count += sum(_reach(items, item) for item in value)
    for junctor, combine in (("allOf", sum), ("anyOf", max), ("oneOf", max)):
        count += combine([_reach(branch, value) for branch in schema.get(junctor, ())] or [0])
    return count


def _junctor(junctor: str, schemas: list[Object]) -> Check:
    branches = list(map(compile_check, schemas))

    def check(value: Any, path: Path, found: list[Finding]) -> None:
        outcomes: list[list[Finding]] = [[] for _ in branches]
        for branch, outcome in zip(branches, outcomes, strict=True):
            offloop.charge(2)
            branch(value, path, outcome)
        passed = outcomes.count([])
        if not (demand := _unmet(junctor, passed, len(branches))):
            return
        detail = f"{quoted(show_path(path))} {demand}"
        found.append(Finding(path, FieldError.invalid(NO_FIELD, "", detail)))
        if junctor != "allOf":
            # Of branches that are choices, only the one that went furthest is explained.
            reaches = [] if passed else [_reach(schema, value) for schema in schemas]
            outcomes = [outcomes[reaches.index(max(reaches))]] if reaches else []
        found += [Finding(path, each.error) for outcome in outcomes for each in outcome]

    return check
