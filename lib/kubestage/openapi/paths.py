"""Writes operations as the `paths` of an OpenAPI v2 or v3 document."""

import re
from collections.abc import Callable, Iterable
from http import HTTPStatus

from kubestage.api.objects import Object
from kubestage.openapi.definitions import KINDS, V2_PREFIX, V3_PREFIX
from kubestage.openapi.operations import Operation, Parameters

_PLACEHOLDER = re.compile(r"\{(\w+)\}")

WriteParameter = Callable[[Object, str], Object]
WriteOperation = Callable[[Operation, list[Object]], Object]


def v2_paths(operations: Iterable[Operation]) -> Object:
    return _paths(operations, _v2_operation, _v2_parameter)


def v3_paths(operations: Iterable[Operation]) -> Object:
    return _paths(operations, _v3_operation, _v3_parameter)


def _paths(
    operations: Iterable[Operation], write: WriteOperation, write_parameter: WriteParameter
) -> Object:
    def in_query(parameters: Parameters) -> list[Object]:
        pairs = sorted(parameters.items())
        return [write_parameter({"name": name, "in": "query"}, kind) for name, kind in pairs]

    by_path: dict[str, list[Operation]] = {}
    for operation in operations:
        by_path.setdefault(operation.path, []).append(operation)
    paths: Object = {}
    for path, methods in sorted(by_path.items()):
        item = paths[path] = {}
        shared = dict(set.intersection(*(set(method.parameters.items()) for method in methods)))
        for method in methods:
            own = {name: kind for name, kind in method.parameters.items() if name not in shared}
            item[method.method] = _common(method) | write(method, in_query(own))
        in_path = [
            write_parameter({"name": name, "in": "path", "required": True}, "string")
            for name in _PLACEHOLDER.findall(path)
        ]
        if parameters := in_path + in_query(shared):
            item["parameters"] = sorted(parameters, key=lambda parameter: parameter["name"])
    return paths


def _common(operation: Operation) -> Object:
    written = {
        "tags": [operation.tag],
        "description": operation.description,
        "operationId": operation.id,
    }
    if operation.kind is None:
        return written
    return written | {"x-kubernetes-action": operation.action, KINDS: operation.kind._asdict()}


def _responses(operation: Operation, content: Object) -> Object:
    good = {
        str(code): {"description": HTTPStatus(code).phrase} | content for code in operation.codes
    }
    return good | {"401": {"description": "Unauthorized"}}


def _schema(name: str | None, prefix: str) -> Object:
    return {"schema": {"$ref": prefix + name} if name else {"type": "string"}}


def _required(operation: Operation) -> Object:
    return {} if operation.method == "delete" else {"required": True}


def _v2_parameter(named: Object, kind: str) -> Object:
    return {"uniqueItems": True, "type": kind} | named


def _v3_parameter(named: Object, kind: str) -> Object:
    return named | {"schema": {"type": kind, "uniqueItems": True}}


def _v2_operation(operation: Operation, parameters: list[Object]) -> Object:
    if operation.takes:
        body = {"name": "body", "in": "body"} | _required(operation)
        parameters = [body | _schema(operation.takes, V2_PREFIX), *parameters]
    return {
        "consumes": list(operation.consumes),
        "produces": list(operation.produces),
        "schemes": ["https"],
        **({"parameters": parameters} if parameters else {}),
        "responses": _responses(operation, _schema(operation.returns, V2_PREFIX)),
    }


def _v3_operation(operation: Operation, parameters: list[Object]) -> Object:
    written: Object = {"parameters": parameters} if parameters else {}
    if operation.takes:
        content = dict.fromkeys(operation.consumes, _schema(operation.takes, V3_PREFIX))
        written["requestBody"] = {"content": content} | _required(operation)
    content = dict.fromkeys(operation.produces, _schema(operation.returns, V3_PREFIX))
    return written | {"responses": _responses(operation, {"content": content})}
