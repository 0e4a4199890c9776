"""Has cel-expr-python parse and type-check an expression.

The library knows objects only as protobuf messages, so each object schema becomes one. Only the
fields and functions that the text mentions are declared, which keeps a huge schema cheap.
"""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import orjson
from cel_expr_python import cel
from google.protobuf import descriptor_pool, duration_pb2, struct_pb2, timestamp_pb2
from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
)

from kubestage.api.objects import Object
from kubestage.cel import schemas
from kubestage.cel.errors import CompileError
from kubestage.cel.library import OVERLOADS, Overload
from kubestage.cel.tree import DYNAMIC, Node, Type, read_checked
from kubestage.cel.values import Duration, Timestamp
from kubestage.expiring import remembered

_EXTENSIONS = [
    {"name": "optional"},
    {"name": "strings", "version": 2},
    {"name": "sets"},
    {"name": "lists", "version": 2},
    {"name": "two-var-comprehensions"},
]
# The library takes no more overloads for a standard function, so these are declared afresh.
_REDECLARED = ("_<_", "_<=_", "_>_", "_>=_", "string")
_IMPORTS = (struct_pb2.DESCRIPTOR, timestamp_pb2.DESCRIPTOR, duration_pb2.DESCRIPTOR)
_FIELD_TYPES = {
    "bool": FieldDescriptorProto.TYPE_BOOL,
    "int": FieldDescriptorProto.TYPE_INT64,
    "double": FieldDescriptorProto.TYPE_DOUBLE,
    "string": FieldDescriptorProto.TYPE_STRING,
    "bytes": FieldDescriptorProto.TYPE_BYTES,
}
_FIRST_FIELD_NUMBER = 20_000

_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_TEXT = r"""//.*|\b[rR]('{3}|"{3}|'|")[\s\S]*?\1|('{3}|"{3}|'|")(?:\\.|[^\\])*?\2"""
_TEXT_OR_INITIALIZER = re.compile(_TEXT + r"|(?P<name>(?<![\w.])Object(?:\.\w+)*)(?=\s*\{)")
_TEXT_OR_PRESENCE = re.compile(_TEXT + r"|(?<![\w.])has\( *(?P<name>\w+\.\w+) *\)")
_STATUS = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$")


def check(
    text: str, variables: Mapping[str, Object], structs: Mapping[str, Object], bindings: bool
) -> Node:
    words = set(_WORD.findall(text))
    messages = _Messages(words)
    for name, schema in structs.items():
        messages.type_of(schema, name)
    if "Object" in structs:
        text = _TEXT_OR_INITIALIZER.sub(messages.declare_initializer, text)
    if any("." in name for name in variables):
        # The library reads `has(a.b)` as `a.b` when that is a variable's own name.
        text = _TEXT_OR_PRESENCE.sub(
            lambda found: "true".ljust(len(found[0])) if found["name"] in variables else found[0],
            text,
        )
    config = {
        "name": "kubernetes",
        "extensions": _EXTENSIONS + ([{"name": "bindings"}] if bindings else []),
        "stdlib": {"exclude_functions": [{"name": name} for name in _REDECLARED]},
        "variables": [
            {"name": name, **_described(messages.type_of(schema))}
            for name, schema in variables.items()
            if name.rpartition(".")[2] in words
        ],
        "functions": [
            declaration
            for name, declaration in _declarations().items()
            if name.rpartition(".")[2] in words or (name[0] == "_" and name.strip("_") in text)
        ],
    }
    try:
        environment = cel.NewEnv(
            descriptor_pool=messages.pool(),
            config=_configuration(orjson.dumps(config).decode()),
            extensions=[_list_searches()],
        )
        return read_checked(environment.compile(text).serialize())
    except RuntimeError as error:
        raise CompileError(f"compilation failed: {_STATUS.sub('', str(error))}") from None


@remembered(64, longest=64 << 10)
def _configuration(text: str) -> Any:
    """Reading one is a third of a small rule's compilation, and rules are much alike."""
    return cel.NewEnvConfigFromYaml(text)


def _described(kind: Type) -> Object:
    if kind.name == "T":
        return {"type_name": "T", "is_type_param": True}
    name = {"null_type": "null"}.get(kind.name, kind.name)
    return {"type_name": name, "params": list(map(_described, kind.parameters))}


@cache
def _declarations() -> dict[str, Object]:
    def described(number: int, name: str, overload: Overload) -> Object:
        parameters = list(map(_described, overload.parameters))
        target = {"target": parameters.pop(0)} if overload.is_member else {}
        result = _described(overload.result)
        return {"id": f"{name}{number}", **target, "args": parameters, "return": result}

    declarations = {}
    for name, overloads in OVERLOADS.items():
        own = [overload for overload in overloads if overload.declared or name in _REDECLARED]
        if own:
            listed = [described(number, name, overload) for number, overload in enumerate(own)]
            declarations[name] = {"name": name, "overloads": listed}
    return declarations


@cache
def _list_searches() -> Any:
    """These share their names with string functions, which only an extension may do."""
    parameters = [cel.Type.LIST, cel.Type.DYN]
    functions = [
        cel.FunctionDecl(name, [cel.Overload(f"list_{name}", cel.Type.INT, parameters, True)])
        for name in ("indexOf", "lastIndexOf")
    ]
    return cel.CelExtension("list-searches", functions)


class _Messages:
    def __init__(self, words: set[str]) -> None:
        self._words = sorted(words)
        self._file = FileDescriptorProto(name="types.proto", dependency=[f.name for f in _IMPORTS])
        self._known: dict[int, tuple[Object, Type]] = {}

    def pool(self) -> Any:
        pool: Any = descriptor_pool.DescriptorPool()
        for imported in _IMPORTS:
            pool.AddSerializedFile(imported.serialized_pb)
        pool.Add(self._file)
        return pool

    def declare_initializer(self, match: re.Match[str]) -> str:
        """`Object.spec{...}` may have any fields. It is renamed, keeping its length."""
        if not match["name"]:
            return match[0]
        name = match["name"].replace(".", "_")
        if all(message.name != name for message in self._file.message_type):
            self.type_of({"type": "object", "x-cel-open": True}, name)
        return name

    def type_of(self, schema: Object, name: str = "") -> Type:
        if schemas.OPTIONAL in schema:
            return Type("optional_type", (self.type_of(schema[schemas.OPTIONAL]),))
        if plain := schemas.plain_type(schema):
            return plain
        if (element := schemas.element_of(schema)) is not None:
            inner = self.type_of(element)
            is_list = schema["type"] == "array"
            return Type("list", (inner,)) if is_list else Type("map", (Type("string"), inner))
        if schema.get("type") != "object":
            return DYNAMIC
        if id(schema) not in self._known:
            kind = Type(name or f"ObjectType{len(self._known)}", is_object=True)
            # Holding the schema keeps its id from being used again.
            self._known[id(schema)] = schema, kind
            self._declare(kind.name, schema)
        return self._known[id(schema)][1]

    def _declare(self, name: str, schema: Object) -> None:
        message = self._file.message_type.add(name=name)
        declared = schemas.properties_of(schema)
        undeclared = schemas.DYN if "x-cel-open" in schema else None
        for word in self._words:
            part = declared.get(schemas.unescape(word), undeclared)
            if part is not None and schemas.has_type(part):
                self._add_field(message, word, self.type_of(part))

    def _add_field(self, message: DescriptorProto, name: str, kind: Type) -> None:
        number = _FIRST_FIELD_NUMBER + len(message.field)
        field = message.field.add(name=name, number=number, json_name=f"{number}")
        entry_name = "".join(word[:1].upper() + word[1:] for word in name.split("_")) + "Entry"
        taken = entry_name in self._words or any(n.name == entry_name for n in message.nested_type)
        if kind.name == "list":
            _set_type(field, kind.parameters[0])
            field.label = field.LABEL_REPEATED
        elif kind.name == "map" and not taken and entry_name[0].isalpha():
            entry = message.nested_type.add(name=entry_name, options={"map_entry": True})
            for position, part in enumerate(("key", "value")):
                _set_type(
                    entry.field.add(name=part, number=position + 1), kind.parameters[position]
                )
            _set_type(field, Type(f"{message.name}.{entry_name}", is_object=True))
            field.label = field.LABEL_REPEATED
        else:
            _set_type(field, kind)


def _set_type(field: FieldDescriptorProto, kind: Type) -> None:
    """A field cannot be a list of lists or of maps, so there the inner one is `dyn`."""
    field.label = field.LABEL_OPTIONAL
    if kind.name in _FIELD_TYPES:
        field.type = _FIELD_TYPES[kind.name]
        return
    named = kind.is_object or kind.name in (Timestamp.type_name, Duration.type_name)
    field.type = field.TYPE_MESSAGE
    field.type_name = f".{kind.name}" if named else ".google.protobuf.Value"
