"""Writes an extension server's v2 document as v3, for one that has no other."""

from typing import Any

from kubestage.api.objects import Object, dig
from kubestage.openapi.definitions import V2_PREFIX, V3_PREFIX

_OF_A_PARAMETER = ("name", "in", "description", "required")
_SHARED = "#/parameters/"


def as_v3(document: Object) -> Object:
    """Whatever has the wrong shape is left out."""
    paths = {
        path: {
            key: _parameters(part, document) if key == "parameters" else _operation(part, document)
            for key, part in item.items()
        }
        for path, item in _members(document.get("paths")).items()
    }
    components = {
        "schemas": _members(document.get("definitions")),
        "securitySchemes": _members(document.get("securityDefinitions")),
    }
    converted: Object = _pointing_at_components({"paths": paths, "components": components})
    return {"openapi": "3.0.0", "info": document.get("info")} | converted


def _members(value: Any) -> dict[str, Object]:
    pairs = value.items() if isinstance(value, dict) else ()
    return {name: member for name, member in pairs if isinstance(member, dict)}


def _listed(value: Any, kind: type) -> list[Any]:
    return [each for each in value if isinstance(each, kind)] if isinstance(value, list) else []


def _resolved(parameters: Any, document: Object) -> list[Object]:
    shared = document.get("parameters")
    found = (
        dig(shared, str(each["$ref"]).removeprefix(_SHARED)) if "$ref" in each else each
        for each in _listed(parameters, dict)
    )
    return _listed(list(found), dict)


def _parameters(parameters: Any, document: Object) -> list[Object]:
    return [
        {key: value for key, value in each.items() if key in _OF_A_PARAMETER}
        | {"schema": {key: value for key, value in each.items() if key not in _OF_A_PARAMETER}}
        for each in _resolved(parameters, document)
        if each.get("in") != "body"
    ]


def _content(holder: Object, media_types: Any) -> Object:
    schema = {"schema": holder.get("schema")}
    return (
        {"content": dict.fromkeys(_listed(media_types, str), schema)} if "schema" in holder else {}
    )


def _operation(operation: Any, document: Object) -> Any:
    if not isinstance(operation, dict):
        return operation
    consumes, produces = (operation.get(key, document.get(key)) for key in ("consumes", "produces"))
    rewritten = ("consumes", "produces", "schemes", "parameters", "responses")
    converted = {key: value for key, value in operation.items() if key not in rewritten}
    if parameters := _parameters(operation.get("parameters"), document):
        converted["parameters"] = parameters
    for each in _resolved(operation.get("parameters"), document):
        if each.get("in") == "body":
            converted["requestBody"] = _content(each, consumes)
    converted["responses"] = {
        code: {"description": each.get("description", "")} | _content(each, produces)
        for code, each in _members(operation.get("responses")).items()
    }
    return converted


def _pointing_at_components(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_pointing_at_components, value))
    if not isinstance(value, dict):
        return value
    converted = {key: _pointing_at_components(part) for key, part in value.items()}
    if not isinstance(value.get("$ref"), str):
        return converted
    reference = {"$ref": converted.pop("$ref").replace(V2_PREFIX, V3_PREFIX, 1)}
    # In v3, whatever stands beside a reference is ignored.
    return converted | {"allOf": [reference]} if converted else reference
