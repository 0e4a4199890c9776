"""What the expressions of admission policies and of webhooks' match conditions can see."""

from collections.abc import Awaitable, Callable
from typing import Any

from kubestage.api.objects import Object
from kubestage.cel.environment import VARIABLES, Environment, Program
from kubestage.cel.schemas import (
    AS_IT_IS,
    BOOL,
    CEL_TYPE,
    DYN,
    INT,
    NAME,
    NULL,
    OPEN,
    STRING,
    list_of,
    map_of,
    record,
)
from kubestage.cel.tree import Type

Authorize = Callable[[Object], Awaitable[Object]]
"""Takes the spec of a SubjectAccessReview, and gives its status."""

# kube-apiserver declares these as timestamps, and gives their text.
_TIME = {"type": "string", "format": "date-time", AS_IT_IS: True}


def _named(name: str, /, **fields: Object) -> Object:
    return record(**fields) | {NAME: f"kubernetes.{name}"}


_KIND = _named("GroupVersionKind", group=STRING, version=STRING, kind=STRING)
_RESOURCE = _named("GroupVersionResource", group=STRING, version=STRING, resource=STRING)
_REQUEST = _named(
    "AdmissionRequest",
    kind=_KIND,
    resource=_RESOURCE,
    subResource=STRING,
    requestKind=_KIND,
    requestResource=_RESOURCE,
    requestSubResource=STRING,
    name=STRING,
    namespace=STRING,
    operation=STRING,
    userInfo=_named(
        "UserInfo",
        username=STRING,
        uid=STRING,
        groups=list_of(STRING),
        extra=map_of(list_of(STRING)),
    ),
    dryRun=BOOL,
    options=DYN,
)
_CONDITION = _named(
    "NamespaceCondition",
    status=STRING,
    type=STRING,
    lastTransitionTime=_TIME,
    message=STRING,
    reason=STRING,
)
_NAMESPACE = _named(
    "Namespace",
    metadata=_named(
        "NamespaceMetadata",
        name=STRING,
        generateName=STRING,
        namespace=STRING,
        labels=map_of(STRING),
        annotations=map_of(STRING),
        UID=STRING,
        creationTimestamp=_TIME,
        deletionGracePeriodSeconds=INT,
        deletionTimestamp=_TIME,
        generation=INT,
        resourceVersion=STRING,
        finalizers=list_of(STRING),
    ),
    spec=_named("NamespaceSpec", finalizers=list_of(STRING)),
    status=_named("NamespaceStatus", conditions=list_of(_CONDITION), phase=STRING),
)
_SUBJECTS = {"object": DYN, "oldObject": DYN, "request": _REQUEST, "namespaceObject": _NAMESPACE}
_AUTHORIZER = {
    "authorizer": {CEL_TYPE: Type("kubernetes.authorization.Authorizer")},
    "authorizer.requestResource": {CEL_TYPE: Type("kubernetes.authorization.ResourceCheck")},
}
_PATCH_TYPES: dict[str, Object] = {
    "Object": {"type": "object", OPEN: True},
    "JSONPatch": record(op=STRING, path=STRING, value=DYN, **{"from": STRING}),
}


class AdmissionCompiler:
    """Compiles one policy's expressions, or one webhook's. Each method raises CompileError."""

    def __init__(self, has_params: bool = False, *, new: bool = False) -> None:
        self._new = new
        subjects = _SUBJECTS | ({"params": DYN} if has_params else {})
        self._messages = Environment(subjects)
        self._conditions = Environment(subjects | _AUTHORIZER)
        self._patches = Environment(subjects | _AUTHORIZER, structs=_PATCH_TYPES)

    def variable(self, name: str, expression: str) -> Program:
        program = None
        try:
            program = (self._conditions if self._new else self._patches).compile(
                expression, new=self._new
            )
        finally:
            for environment in (self._messages, self._conditions, self._patches):
                environment.define(name, program)
        return program

    def condition(self, expression: str) -> Program:
        return self._conditions.compile(expression, (BOOL,), new=self._new)

    def message(self, expression: str) -> Program:
        return self._messages.compile(expression, (STRING,), new=self._new)

    def audit_value(self, expression: str) -> Program:
        return self._conditions.compile(expression, (STRING, NULL), new=self._new)

    def apply_configuration(self, expression: str) -> Program:
        return self._patches.compile(expression, ({CEL_TYPE: Type("Object")},), new=self._new)

    def json_patch(self, expression: str) -> Program:
        return self._patches.compile(
            expression, (list_of({CEL_TYPE: Type("JSONPatch")}),), new=self._new
        )


def _namespace_view(namespace: Object) -> Object:
    hidden = ("managedFields", "ownerReferences")
    metadata = {key: value for key, value in namespace["metadata"].items() if key not in hidden}
    return {"metadata": metadata} | {key: namespace.get(key, {}) for key in ("spec", "status")}


def activation(
    request: Object,
    authorize: Authorize,
    params: Object | None = None,
    namespace: Object | None = None,
) -> dict[str, Any]:
    """The values for one policy and one `request` of an AdmissionReview."""
    from kubestage.cel.library.authorizer import Authorizer

    return {
        "object": request.get("object"),
        "oldObject": request.get("oldObject"),
        "request": request | {"object": None, "oldObject": None},
        "params": params,
        "namespaceObject": namespace and _namespace_view(namespace),
        "authorizer": Authorizer.of_request(request, authorize),
        VARIABLES: {},
    }
