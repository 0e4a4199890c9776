"""Gives each part of an expression its type, and each call the overloads that fit it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kubestage import offloop
from kubestage.api.objects import Object
from kubestage.cel import schemas
from kubestage.cel.faults import NOWHERE, Faults
from kubestage.cel.inference import Inference, is_dynamic, is_unknown, more_general
from kubestage.cel.library import OVERLOADS, Overload
from kubestage.cel.tree import BROKEN, DYNAMIC, Node, Type
from kubestage.cel.values import Duration, Timestamp, type_name

_MOST_STEPS = 5_000_000
_STEPS_IN_A_CHARGE = 1000
_BOOL, _OPTIONAL = Type("bool"), "optional_type"
_TYPE_NAMES = {
    kind.name: kind
    for kind in map(
        Type.parse,
        (
            *("bool", "bytes", "double", "int", "uint", "string", "null_type", "type"),
            *("list<dyn>", "map<dyn,dyn>", f"{_OPTIONAL}<dyn>", "net.IP", "net.CIDR"),
            *(Timestamp.type_name, Duration.type_name),
        ),
    )
}
ONLY_DECLARED = ("timestamp", "duration", "google.protobuf.Any", "kubernetes.Namespace")
"""Types that an admission expression's checker knows, and its program does not."""
_OPEN_STRUCT: Object = {"type": "object", schemas.OPEN: True}

Scope = Mapping[str, Type]


@dataclass(frozen=True)
class Declarations:
    variables: Mapping[str, Object]
    structs: Mapping[str, Object]
    is_new: bool
    """Some functions are only for expressions that are already stored."""
    is_tolerant: bool = False
    """As release 0.1.0, to which a list or a map inside another was `dyn`."""


def _qualified(node: Node) -> str:
    """`a.b.c`, if the node is only that."""
    if node.form == "select":
        return (outer := _qualified(node.parts[0])) and f"{outer}.{node.value}"
    return node.value if node.form == "name" else ""


class Checker:
    def __init__(self, declared: Declarations, faults: Faults) -> None:
        self._declared = declared
        self._faults = faults
        self._inference = Inference(self._step)
        self._objects: dict[str, Object] = dict(declared.structs)
        self._variable_types: dict[int, Type] = {}
        self._steps = 0

    def check(self, root: Node) -> None:
        """Raises CompileError."""
        self._check(root, {})
        self._faults.raise_any()
        for node in root.walk():
            node.type = self._inference.resolved(node.type, finally_=True)

    def _step(self) -> None:
        self._steps += 1
        if not self._steps % _STEPS_IN_A_CHARGE:
            offloop.charge(_STEPS_IN_A_CHARGE)
            if self._steps > _MOST_STEPS:
                raise self._faults.fatal(NOWHERE, "the expression is too complex to check")

    def _fail(self, node: Node, message: str) -> Type:
        self._faults.add(node.offset, message)
        return BROKEN

    def _undeclared(self, node: Node, name: str) -> Type:
        written = "." * node.is_rooted + name
        return self._fail(node, f"undeclared reference to '{written}' (in container '')")

    def _mismatch(self, node: Node, wanted: Type, found: Type) -> Type:
        return self._fail(node, f"expected type '{wanted.spoken}' but found '{found.spoken}'")

    def _check(self, node: Node, scope: Scope) -> Type:
        self._step()
        match node.form:
            case "constant":
                kind = Type(type_name(node.value))
            case "name":
                kind = self._lookup(node.value, scope) or self._undeclared(node, node.value)
            case "select" if named := self._lookup(name := _qualified(node), scope):
                node.form, node.value, node.parts, kind = "name", name, (), named
            case "select" | "has":
                kind = self._select(node, node.value, scope)
            case "call":
                kind = self._call(node, scope)
            case "list" | "map":
                kind = self._collection(node, scope)
            case "struct":
                kind = self._struct(node, scope)
            case _:
                kind = self._loop(node, scope)
        node.type = _BOOL if node.form == "has" else kind
        return node.type

    def _lookup(self, name: str, scope: Scope) -> Type | None:
        if name in scope:
            return scope[name]
        if (schema := self._declared.variables.get(name)) is not None:
            return self._variable(name, schema)
        if name in _TYPE_NAMES:
            return Type("type", (_TYPE_NAMES[name],))
        if (
            name in ONLY_DECLARED
            and self._declared.is_new
            and "request" in self._declared.variables
        ):
            return Type("type", (DYNAMIC,))
        if name.startswith("Object.") and "Object" in self._declared.structs:
            self._objects[name] = _OPEN_STRUCT
        return Type("type", (Type(name, is_object=True),)) if name in self._objects else None

    def _variable(self, name: str, schema: Object) -> Type:
        if schemas.OPTIONAL in schema:
            return Type(_OPTIONAL, (self._variable(name, schema[schemas.OPTIONAL]),))
        if id(schema) not in self._variable_types:
            stem = "self" if name == "oldSelf" else name
            self._variable_types[id(schema)] = self._type_of(
                schema, f"{stem}Type{len(self._variable_types)}"
            )
        return self._variable_types[id(schema)]

    def _type_of(self, schema: Object, name: str, is_inner: bool = False) -> Type:
        """An object's type is named for its place, so two that look alike are still two."""
        if plain := schemas.plain_type(schema):
            return plain
        if (element := schemas.element_of(schema)) is not None:
            if is_inner and self._declared.is_tolerant:
                return DYNAMIC
            if schema["type"] == "array":
                return Type("list", (self._type_of(element, f"{name}.@idx", True),))
            return Type("map", (Type("string"), self._type_of(element, f"{name}.@elem", True)))
        if schema.get("type") != "object":
            return DYNAMIC
        name = schema.get(schemas.NAME, name)
        self._objects[name] = schema
        return Type(name, is_object=True)

    def _field(self, node: Node, owner: str, field: str) -> Type:
        if owner not in self._objects:
            return self._fail(node, f"unexpected failed resolution of '{owner}'")
        schema = schemas.field_of(self._objects[owner], field, self._declared.is_tolerant)
        if schema is None:
            return self._fail(node, f"undefined field '{field}'")
        return self._type_of(schema, f"{owner}.{schemas.escape(schemas.unescape(field))}")

    def _select(self, node: Node, field: str, scope: Scope) -> Type:
        operand = self._inference.resolved(self._check(node.parts[0], scope))
        is_optional = operand.name == _OPTIONAL
        owner, kind = operand.parameters[0] if is_optional else operand, DYNAMIC
        if owner.name == "map":
            kind = owner.parameters[1]
        elif owner.is_object or owner.name.startswith("kubernetes."):
            kind = self._field(node, owner.name, field)
        elif is_unknown(owner):
            self._inference.fit([DYNAMIC], [owner])
        elif not is_dynamic(owner) and owner != BROKEN:
            self._fail(node, f"type '{owner.spoken}' does not support field selection")
        return Type(_OPTIONAL, (kind,)) if is_optional or node.form == "call" else kind

    def _overloads(self, name: str) -> list[Overload]:
        if name == "jsonpatch.escapeKey" and self._declared.is_new and not self._declared.structs:
            return []
        return [
            each
            for each in OVERLOADS.get(name, ())
            if not (each.only_stored and self._declared.is_new)
            and (self._declared.is_tolerant or not each.only_tolerated)
        ]

    def _call(self, node: Node, scope: Scope) -> Type:
        if node.value == "_?._":
            node.overloads = tuple(OVERLOADS[node.value])
            return self._select(node, node.parts[1].value, scope)
        if node.is_member and self._overloads(name := f"{_qualified(node.parts[0])}.{node.value}"):
            node.value, node.parts, node.is_member = name, node.parts[1:], False
        for part in (*node.parts[node.is_member :], *node.parts[: node.is_member]):
            self._check(part, scope)
        if node.value in ("_&&_", "_||_"):
            wrong = [part for part in node.parts if not self._inference.fit([part.type], [_BOOL])]
            return [_BOOL, *(self._mismatch(part, _BOOL, part.type) for part in wrong)][-1]
        if not (overloads := self._overloads(node.value)):
            return self._undeclared(node, node.value)
        return self._resolve(node, [each for each in overloads if each.is_member == node.is_member])

    def _resolve(self, call: Node, overloads: Sequence[Overload]) -> Type:
        given, results, fitting = [part.type for part in call.parts], [], []
        for overload in overloads:
            wanted: Sequence[Type] = (overload.result, *overload.parameters)
            if overload.is_generic:
                wanted = self._inference.instance(wanted)
            if self._inference.fit(given, wanted[1:]):
                fitting.append(overload)
                results.append(self._inference.resolved(wanted[0]))
        call.overloads = tuple(fitting)
        if results:
            return results[0] if is_dynamic(results[0]) or len(set(results)) == 1 else DYNAMIC
        shown = [self._inference.resolved(kind, finally_=True).spoken for kind in given]
        target = f"{shown.pop(0)}." if call.is_member else ""
        signature = f"{target}({', '.join(shown)})"
        return self._fail(
            call, f"found no matching overload for '{call.value}' applied to '{signature}'"
        )

    def _entry(self, node: Node, scope: Scope, is_optional: bool) -> Type:
        kind = self._check(node, scope)
        if is_optional and kind.name == _OPTIONAL:
            return kind.parameters[0]
        if is_optional and not is_dynamic(kind):
            self._mismatch(node, Type(_OPTIONAL, (kind,)), kind)
        return kind

    def _collection(self, node: Node, scope: Scope) -> Type:
        width = 1 if node.form == "list" else 2
        joined: list[Type] = []
        for position, part in enumerate(node.parts):
            entry, column = divmod(position, width)
            kind = self._entry(part, scope, column == width - 1 and entry in node.value)
            if not entry:
                joined.append(kind)
            elif self._inference.fit([joined[column]], [kind]):
                joined[column] = more_general(joined[column], kind)
            else:
                joined[column] = DYNAMIC
        return Type(node.form, tuple(joined or (self._inference.unknown() for _ in range(width))))

    def _struct(self, node: Node, scope: Scope) -> Type:
        name, optional = node.value
        if (named := self._lookup(name, scope)) is None:
            return self._undeclared(node, name)
        if named.name != "type":
            kind = self._fail(node, f"'{named.name}' is not a type")
        elif not (kind := named.parameters[0]).is_object:
            kind = self._fail(node, f"'{kind.name}' is not a message type")
        for position, (field, value) in enumerate(
            zip(node.parts[::2], node.parts[1::2], strict=True)
        ):
            given = self._entry(value, scope, position in optional)
            wanted = self._field(field, name, field.value)
            if not self._inference.fit([wanted], [given]):
                expected = f"expected type of field '{field.value}' is '{wanted.spoken}'"
                self._fail(field, f"{expected} but provided type is '{given.spoken}'")
        return kind

    def _loop(self, node: Node, scope: Scope) -> Type:
        source, start, going, step, result = node.parts
        *names, total = node.value
        self._check(source, scope)
        outer = {**scope, total: self._check(start, scope)}
        items = self._items(source, self._inference.resolved(source.type), len(names))
        inner = outer | dict(zip(names, items, strict=True))
        for part, wanted in ((going, _BOOL), (step, start.type)):
            if not self._inference.fit([wanted], [self._check(part, inner)]):
                self._mismatch(part, wanted, part.type)
        return self._inference.resolved(self._check(result, outer))

    def _items(self, source: Node, kind: Type, count: int) -> Sequence[Type]:
        if kind.name == "list":
            return (Type("int"), kind.parameters[0])[-count:]
        if kind.name == "map":
            return kind.parameters[:count]
        if is_dynamic(kind) or is_unknown(kind) or kind == BROKEN:
            self._inference.fit([DYNAMIC], [kind])
            return [DYNAMIC] * count
        why = "cannot be range of a comprehension (must be list, map, or dynamic)"
        return [self._fail(source, f"expression of type '{kind.spoken}' {why}")] * count
