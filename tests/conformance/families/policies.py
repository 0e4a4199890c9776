"""CEL outside definitions: what compiles in policies, match conditions and device selectors."""

import re

from tests.cel.generated import expressions
from tests.conformance.families import batches, some
from tests.conformance.scenarios import played
from tests.harness import NS, Create, manifest

_GROUP = "admissionregistration.k8s.io/v1"
_RULE = {
    "operations": ["CREATE"],
    "apiGroups": ["none"],
    "apiVersions": ["v1"],
    "resources": ["none"],
}
_HOW = {"params": {"dryRun": "All"}, "exact": True, "only": lambda body: body["kind"]}
_CHECK = "authorizer.group('').resource('pods')"
_ADMISSION = (
    *(
        "object",
        "oldObject.a == 1",
        "params.a",
        "params == null",
        "variables",
        "variables.n > 0",
        "variables.n == ''",
        "variables.none",
        "has(variables.n)",
    ),
    *(
        "variables.names[0].size() > 0",
        "variables.maybe.hasValue()",
        "variables.who.username == ''",
        "variables.amount.isInteger()",
    ),
    *(
        f"request.{field} == 1"
        for field in (
            "uid",
            "kind",
            "resource",
            "userInfo",
            "userInfo.extra",
            "name",
            "namespace",
            "dryRun",
            "options",
            "object",
            "subResource",
        )
    ),
    *(
        f"namespaceObject.{field} == 1"
        for field in (
            "metadata",
            "metadata.UID",
            "metadata.uid",
            "metadata.creationTimestamp",
            "spec",
            "status.conditions",
            "kind",
        )
    ),
    *(
        "request.kind == request.requestKind",
        "request.kind == request.resource",
        "authorizer",
        "authorizer == authorizer",
        "authorizer.none",
        "authorizer.requestResource",
    ),
    *(
        f"{_CHECK}{more}"
        for more in (
            "",
            ".check('get')",
            ".check('get').allowed()",
            ".check('get').reason()",
            ".check('get').error()",
            ".check(1).errored()",
            ".labelSelector('a').fieldSelector('b').name('').namespace('').subresource('').check('get').errored()",
        )
    ),
    *(
        "authorizer.path('/').check('get').allowed()",
        "authorizer.serviceAccount('a', 'b').path('/').name('a')",
        "authorizer.requestResource.check('get').allowed()",
    ),
    *(
        "Object{}",
        "Object.spec{a: 1} == null",
        "[JSONPatch{op: 'add'}]",
        "jsonpatch.escapeKey('a')",
        "cel.bind(a, true, a)",
        "null",
        "''",
        "true ? 'a' : null",
        "string(object.a)",
    ),
    *(
        "[2, 1].sort() == []",
        "[1].distinct() == []",
        "[[1]].flatten() == []",
        "[1].slice(0, 1) == []",
        "lists.range(1) == []",
        "[1].reverse() == []",
        "[1].sortBy(a, a) == []",
        "'a'.reverse() == ''",
        "math.abs(1) == 1",
        "base64.encode(b'') == ''",
    ),
    *(
        "[object.a, 'b'] == []",
        "{'a': object.a, 'b': 1} == {}",
        "int('x') == 1",
        "object.a.matches('(')",
        "object.a.find('(') == ''",
        " \n true && \n none",
        "object.`a-b`",
    ),
    *(
        f"type(object) == {name}"
        for name in (
            "dyn",
            "timestamp",
            "optional_type",
            "net.IP",
            "net.CIDR",
            "kubernetes.Quantity",
            "kubernetes.URL",
            "kubernetes.Namespace",
            "google.protobuf.Timestamp",
            "google.protobuf.Any",
            ".int",
        )
    ),
)
_VARIABLES = {
    "n": "1",
    "names": "['a']",
    "maybe": "object.?a",
    "who": "request.userInfo",
    "amount": "quantity('1')",
}
_ATTRIBUTES = "device.attributes['a.b']"
_DEVICES = (
    *(
        "true",
        "1",
        "dyn(true)",
        "device.driver == 'a'",
        "device.none",
        "device.allowMultipleAllocations",
        f"{_ATTRIBUTES}.on",
        f"{_ATTRIBUTES}.n + 1",
        f"{_ATTRIBUTES}.s.matches('^a+$')",
    ),
    *(
        f"{_ATTRIBUTES}.v.isGreaterThan(semver('1.0.0'))",
        "device.capacity['a'].m.compareTo(quantity('1')) > 0",
        f"cel.bind(a, {_ATTRIBUTES}, a.x == a.y && a.s.contains(a.t))",
        "device.attributes.a.s.contains('a')",
    ),
    *(f"string({_ATTRIBUTES}.n).contains('a')", "[2, 1].sort() == []"),
    *(
        "device.attributes.all(a, "
        + "device.attributes[a].all(b, " * depth
        + "a.contains(b)"
        + ")" * (depth + 1)
        for depth in (1, 2, 3)
    ),
)


def _policy(**spec):
    spec = {
        "matchConstraints": {"resourceRules": [_RULE]},
        "validations": [{"expression": "true"}],
    } | spec
    return manifest(_GROUP, "ValidatingAdmissionPolicy", NS, spec=spec)


def _places(text):
    variables = [{"name": name, "expression": each} for name, each in _VARIABLES.items()]
    condition = [{"name": "a", "expression": text}]
    more = {"variables": variables, "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}}
    yield "validation", _policy(validations=[{"expression": text}])
    yield "validation with more", _policy(validations=[{"expression": text}], **more)
    yield (
        "message",
        _policy(validations=[{"expression": "true", "messageExpression": text}], **more),
    )
    yield "annotation", _policy(auditAnnotations=[{"key": "a", "valueExpression": text}], **more)
    yield "variable", _policy(variables=variables + condition)
    yield "condition", _policy(matchConditions=condition, **more)
    webhook = {
        "name": "a.b.c",
        "clientConfig": {"url": "https://a"},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "matchConditions": condition,
    }
    yield "webhook", manifest(_GROUP, "ValidatingWebhookConfiguration", NS, webhooks=[webhook])


def _selector(text):
    return manifest(
        "resource.k8s.io/v1", "DeviceClass", NS, spec={"selectors": [{"cel": {"expression": text}}]}
    )


def scenarios(random, size):
    yield played(
        "place",
        (
            Create(obj, note=f"{place}: {text}", **_HOW)
            for text in some(random, _ADMISSION, size)
            for place, obj in _places(text)
        ),
    )
    yield played(
        "device",
        (Create(_selector(text), note=text, **_HOW) for text in some(random, _DEVICES, 3 * size)),
    )
    untyped = [re.sub(r"\bself\b", "object", text) for text in expressions(random, size / 5)]
    for batch in batches(untyped, 300):
        yield played(
            "untyped",
            (
                Create(_policy(validations=[{"expression": text}]), note=text, **_HOW)
                for text in batch
            ),
        )
