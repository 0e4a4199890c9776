"""Rules for the parts that several kinds of resource.k8s.io have."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

import orjson

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry import rules as r
from kubestage_registry.kinds.volumes.sources import csi_driver_name

if TYPE_CHECKING:
    from kubestage.cel import Environment

_LARGEST_TEXT = 10 * 1024
_HIGHEST_COST = 1_000_000


def items(limit: int, *rules: r.Rule) -> r.Rule:
    """A list of limited length."""
    too_long = FieldError.too_long("", limit)
    return r.all_of(r.each(*rules), lambda values: [too_long] if len(values) > limit else [])


driver_name = csi_driver_name
pool_name = r.required(
    r.max_bytes(253), lambda name: r.each(r.dns_subdomain, indexed=False)(name.split("/"))
)
_identifier = r.required(
    r.max_bytes(32), r.matches("[A-Za-z_][A-Za-z0-9_]*", "must be a C identifier")
)


def attribute_name(name: str) -> r.Errors:
    """An identifier, after an optional driver's name and a slash."""
    *domain, identifier = name.split("/")
    if len(domain) < 2:
        yield from r.each(driver_name, indexed=False)(domain)
        yield from _identifier(identifier)


@cache
def _environment() -> "Environment":
    from kubestage.cel import STRING, Environment, schemas
    from kubestage.cel.tree import ANY, Type

    def by_domain(value: Object, **marks: bool) -> Object:
        names = schemas.map_of(value) | {
            schemas.SIZE: 32,
            schemas.KEYS: STRING | {schemas.SIZE: 32},
        }
        domains = {schemas.SIZE: 32, schemas.KEYS: STRING | {schemas.SIZE: 63}}
        return schemas.map_of(names | marks) | domains

    device = schemas.record(
        driver=STRING | {schemas.SIZE: 63},
        attributes=by_domain(
            {schemas.CEL_TYPE: ANY, schemas.SIZE: 64}, **{schemas.ANY_FIELD: True}
        ),
        capacity=by_domain({schemas.CEL_TYPE: Type("kubernetes.Quantity")}),
    )
    return Environment({"device": device | {schemas.NAME: "kubernetes.DRADevice"}}, bindings=True)


@lru_cache(256)
def _expression_errors(text: str) -> list[FieldError]:
    from kubestage.cel import CompileError
    from kubestage.cel.tree import ANY

    try:
        program = _environment().compile(text, new=True)
    except CompileError as error:
        return [FieldError.invalid("", text, str(error))]
    if program.type.name not in ("bool", ANY.name):
        why = f"must evaluate to bool or the unknown type, not {program.type}"
        return [FieldError.invalid("", text, why)]
    too_costly = program.estimated_cost() > _HIGHEST_COST
    return [FieldError.forbidden("", "too complex, exceeds cost limit")] if too_costly else []


_expression = r.first_of(r.max_bytes(_LARGEST_TEXT), _expression_errors)
selectors = items(32, r.fields(cel=r.required(r.fields(expression=_expression))))

json_object = r.first_of(
    lambda value: r.max_bytes(_LARGEST_TEXT)(orjson.dumps(value).decode()),
    r.must(lambda value: isinstance(value, dict), "must be a JSON object"),
)
configuration = r.fields(
    opaque=r.required(
        r.fields(driver=driver_name, parameters=r.required(json_object, empty=(None,)))
    )
)
