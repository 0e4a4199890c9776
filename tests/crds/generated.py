"""Seeded schemas, sound and unsound, and values that nearly fit them."""

from copy import deepcopy

from kubestage.cel.schemas import has_type
from tests.crds.widgets import ANYTHING, INTEGER, KEEP, STRING, array, mapping, record, ruled

NAMES = ("a", "b", "c")
TEXTS = ["", "a", "ab", "abc", "\u00e9\u00e9", "B", "2024-01-01", "1h", "a\n<b>"]
SCALARS = {
    "string": TEXTS,
    "integer": [-1, 0, 1, 2, 3, 4, 2**40],
    "number": [-0.5, 0, 0.3, 1, 1.5, 2, 4, 1e7, 2.5e30],
    "boolean": [True, False],
}
STRAYS = [None, "a", 1, 1.5, True, [], {}, [1], {"z": {"y": None}}]
LIMITS = {
    "string": [
        {"maxLength": 2},
        {"minLength": 2},
        {"pattern": "^a"},
        {"enum": ["a", "ab"]},
        {"format": "date"},
        {"not": {"enum": ["a"]}},
        {"anyOf": [{"pattern": "b"}, {"pattern": "c"}]},
        {"oneOf": [{"format": "date"}, {"minLength": 3}, {"pattern": "^a"}]},
        {"allOf": [{"minLength": 1}, {"maxLength": 1}]},
        ruled({"maxLength": 9}, "self != 'ab'"),
        ruled({"maxLength": 9}, {"rule": "self == 'a'", "messageExpression": "'not ' + self"}),
        ruled({"maxLength": 9}, {"rule": "self == 'a'", "reason": "FieldValueDuplicate"}),
    ],
    "integer": [
        {"minimum": 1},
        {"maximum": 3, "exclusiveMaximum": True},
        {"multipleOf": 2},
        {"enum": [1, 2]},
        {"format": "int32"},
        {"format": "int32", "maximum": 2**33},
        {"minimum": 1.5},
        {"multipleOf": 0.5},
        {"maximum": 10**7},
        {"oneOf": [{"minimum": 2}, {"maximum": 3}]},
        ruled({}, {"rule": "self != 2", "reason": "FieldValueForbidden"}),
    ],
    "number": [
        {"minimum": 0, "exclusiveMinimum": True},
        {"maximum": 2},
        ruled({}, "self != 1.0"),
        {"multipleOf": 0.1},
        {"multipleOf": 1.5},
        {"minimum": 1.5},
        {"enum": [1, 2.5]},
        {"format": "float"},
        {"maximum": 2.5e6},
    ],
    "boolean": [{"enum": [True]}],
    "array": [{"maxItems": 1}, {"minItems": 2}],
    "object": [
        {"maxProperties": 1},
        {"minProperties": 2},
        {"required": ["a"]},
        {"not": {"required": ["b"]}},
        {"x-kubernetes-map-type": "atomic"},
        ruled({}, "has(self.a)"),
    ],
}
SPECIAL = [
    ANYTHING,
    KEEP,
    {"x-kubernetes-int-or-string": True},
    ANYTHING | {"x-kubernetes-embedded-resource": True},
    mapping(True),
    mapping(False),
    {"x-kubernetes-int-or-string": True, "anyOf": [INTEGER, STRING], "pattern": "^a"},
    array(record(a=STRING) | {"x-kubernetes-map-type": "atomic"}, "set"),
    array(record("a", a=STRING, b=INTEGER | {"default": 1}), "map", "a", "b"),
    ruled(record(a=INTEGER, b=mapping(STRING)), {"rule": "self.a > 1", "fieldPath": ".b['x.y']"}),
    record(a=STRING, b=array(INTEGER))
    | {
        "anyOf": [
            {"required": ["c"]},
            {"properties": {"a": {"enum": ["z"]}}, "required": ["a"]},
            {"properties": {"b": {"items": {"minimum": 9}, "minItems": 1}}, "required": ["b"]},
        ]
    },
    array(STRING, "set"),
    array(record("a", a=STRING, b=INTEGER | {"minimum": 1}), "map", "a"),
    record(a=STRING, b=STRING) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
]
RESOURCES = [
    {"apiVersion": "v1", "kind": "Pod"},
    {"apiVersion": "a/b/c", "kind": "no kind", "metadata": {"name": "a/b"}},
    {"apiVersion": "v1", "kind": "Pod", "metadata": {"labels": {"a": "b"}}, "z": 1},
]
FAULTS = [
    *({"type": name} for name in ("", "null", "text", "array", "object", "string")),
    *({"x-kubernetes-list-type": name} for name in ("set", "map", "atomic", "bag")),
    *({"x-kubernetes-map-type": name} for name in ("atomic", "flat")),
    *({"default": value} for value in ("a", 1, {}, {"z": 1}, [{}])),
    *({"additionalProperties": value} for value in (True, False, STRING)),
    *({"items": value} for value in (STRING, [STRING], {})),
    {"x-kubernetes-list-map-keys": ["a", "z"]},
    {"x-kubernetes-preserve-unknown-fields": False},
    {"x-kubernetes-embedded-resource": True},
    {"x-kubernetes-int-or-string": True},
    {"anyOf": [INTEGER, STRING]},
    {"allOf": [{"properties": {"z": {"description": "d"}}}]},
    {"not": {"items": {"nullable": True}}},
    {"oneOf": [{"properties": {"metadata": {}}}]},
    {"properties": {"metadata": record(labels=STRING), "kind": INTEGER}},
    *(
        {"pattern": text}
        for text in (
            "(?=a)",
            "(",
            "[a",
            "a**",
            "\\8",
            "*",
            "a{1001}",
            "\\pZz",
            "[z-a]",
            "\\C",
            "(?<n>a)",
            "a)",
        )
    ),
    {"additionalItems": False},
    {"dependencies": {"a": ["b"]}},
    {"title": "t", "example": {"a": 1}, "externalDocs": {"url": "u"}},
    *({"multipleOf": value} for value in (0, -1)),
    *({"enum": value} for value in ([], [None], [{"a": 1}])),
    *({key: -1} for key in ("maxLength", "minItems", "maxProperties")),
    {"required": ["z", "z"]},
    {
        "anyOf": [
            {"default": 1, "title": "t", "x-kubernetes-list-type": "set"},
            {"additionalProperties": True},
        ]
    },
    {"allOf": [ruled({}, "true")]},
    *(
        ruled({}, {"rule": "true"} | fields)
        for fields in (
            *({"rule": text} for text in (" ", "1", "true ||\n false", "[2, 1].sort() == []")),
            *({"message": text} for text in (" ", "a\nb", "a\n")),
            *({"messageExpression": text} for text in (" ", "1", "nothing", "'a' + string(1)")),
            *(
                {"fieldPath": text}
                for text in (" ", ".a", "a", ".z", "['a']", ".a[0]", ".a.", ".a\n")
            ),
            *({"optionalOldSelf": value} for value in (True, False)),
            {"rule": "oldSelf.hasValue()", "optionalOldSelf": True},
            {"reason": "Other"},
        )
    ),
    {"nullable": True},
    {"uniqueItems": True},
    {"$ref": "#/a"},
    {"$schema": "a"},
    {"id": "a"},
    {"definitions": {"a": STRING}},
    {"patternProperties": {"a": STRING}},
    {"format": "colour"},
    ruled({}, "self.nothing"),
    ruled({}, "self == oldSelf"),
]


def sound_schema(random, depth=0):
    kinds = ["object", "object", "map", "array"] * (depth < 3) + [*SCALARS, "special"] * (depth > 0)
    match random.choice(kinds):
        case "special":
            return deepcopy(random.choice(SPECIAL))
        case "object":
            schema = record(**{name: sound_schema(random, depth + 1) for name in NAMES})
            schema |= KEEP if random.random() < 0.15 else {}
        case "map":
            schema = mapping(sound_schema(random, depth + 1)) | {"maxProperties": 5}
        case "array":
            schema = array(sound_schema(random, depth + 1)) | {"maxItems": 5}
        case kind:
            schema = {"type": kind}
    if random.random() < 0.5:
        limits = deepcopy(random.choice(LIMITS[schema["type"]]))
        # A rule cannot see a value that has no type.
        is_seen = has_type(schema.get("properties", {}).get("a", schema))
        schema |= limits if is_seen or "x-kubernetes-validations" not in limits else {}
    elif schema["type"] in SCALARS and random.random() < 0.5:
        schema["default"] = random.choice(SCALARS[schema["type"]])
    return schema | ({"nullable": True} if random.random() < 0.15 else {})


def faulty_schema(random):
    root = record(spec=sound_schema(random, 1))
    nodes = [root]
    for node in nodes:
        parts = [
            *node.get("properties", {}).values(),
            node.get("items"),
            node.get("additionalProperties"),
        ]
        nodes += [part for part in parts if isinstance(part, dict)]
    for _ in range(random.choice((1, 1, 2))):
        random.choice(nodes).update(deepcopy(random.choice(FAULTS)))
    return root


def value_for(schema, random):
    kind = schema.get("type")
    if random.random() < 0.06 or kind is None:
        return deepcopy(random.choice(STRAYS))
    if schema.get("x-kubernetes-embedded-resource"):
        return deepcopy(random.choice(RESOURCES))
    if kind == "array":
        return [value_for(schema["items"], random) for _ in range(random.randrange(3))]
    if kind != "object":
        return random.choice(SCALARS[kind])
    others = schema.get("additionalProperties")
    parts = schema.get("properties") or dict.fromkeys(
        NAMES, others if isinstance(others, dict) else {}
    )
    value = {k: value_for(part or {}, random) for k, part in parts.items() if random.random() < 0.6}
    return value | ({"z": 1} if random.random() < 0.1 else {})


def partly_changed(value, schema, random):
    if isinstance(value, dict) and "properties" in schema:
        parts = schema["properties"]
        return {
            k: partly_changed(v, parts[k], random) if k in parts else v for k, v in value.items()
        }
    if isinstance(value, list) and "items" in schema:
        return [partly_changed(item, schema["items"], random) for item in value]
    return value_for(schema, random) if random.random() < 0.2 else value
