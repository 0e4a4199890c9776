"""Requests that are legal, and costly to serve. `share` is how much of its limit each one takes."""

import json
from dataclasses import dataclass

GROUP = "heavy.example.com"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
UNIQUE = "self.all(x, self.exists_one(y, x == y))"


@dataclass(frozen=True)
class Heavy:
    """One request. What is in `needs` must be created first, each in the same namespace."""

    method: str
    path: str
    body: str = ""
    content_type: str = "application/json"
    accept: str = "application/json"
    needs: tuple = ()
    at_once: int = 1
    refused: bool = False


def _json(value):
    return json.dumps(value, separators=(",", ":"))


def _object(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def definition(kind, spec, **version):
    """Of a namespaced resource whose plural is `kind` in lower case, and an s."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema, **version}]
    names = {"kind": kind, "plural": plural}
    spec = {"group": GROUP, "scope": "Namespaced", "names": names, "versions": versions}
    return _object(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{GROUP}", spec=spec
    )


def _custom(namespace, kind):
    return f"/apis/{GROUP}/v1/namespaces/{namespace}/{kind.lower()}s"


def _core(namespace, plural):
    return f"/api/v1/namespaces/{namespace}/{plural}"


def _numbers(count):
    numbers = {"type": "array", "maxItems": 400, "items": {"type": "integer"}}
    rules = {"x-kubernetes-validations": [{"rule": UNIQUE}]}
    return {"type": "object", "properties": {f"l{n}": numbers | rules for n in range(count)}}


def costly_rules(namespace, share=1.0):
    spec = {f"l{n}": list(range(400)) for n in range(max(1, round(10 * share)))}
    obj = _object(f"{GROUP}/v1", "Tally", "tally", spec=spec)
    path = _custom(namespace, "Tally") + "?dryRun=All"
    return Heavy("POST", path, _json(obj), needs=(definition("Tally", _numbers(10)),))


def _ruled(share):
    def field(number):
        rule = {"rule": f"self >= {number} || self < 0"}
        return {"type": "integer", "x-kubernetes-validations": [rule]}

    fields = {f"f{number}": field(number) for number in range(round(800 * share))}
    return {"type": "object", "properties": fields}


def many_rules(namespace, share=1.0):
    return Heavy("POST", f"{CRDS}?dryRun=All", _json(definition("Ruled", _ruled(share))))


def first_use_of_rules(namespace, share=1.0):
    """A replica compiles a rule when an object first needs it."""
    kind, schema = f"Fresh{round(100 * share)}x", _ruled(share)
    obj = _object(f"{GROUP}/v1", kind, "fresh", spec=dict.fromkeys(schema["properties"], -1))
    path = _custom(namespace, kind) + "?dryRun=All"
    return Heavy("POST", path, _json(obj), needs=(definition(kind, schema),))


def long_rule(namespace, share=1.0):
    rule = f"self in [{','.join(map(str, range(round(18_000 * share))))}]"
    spec = {"type": "integer", "x-kubernetes-validations": [{"rule": rule}]}
    return Heavy("POST", f"{CRDS}?dryRun=All", _json(definition("Wordy", spec)))


def large_schema(namespace, share=1.0):
    part = {"type": "object", "properties": {f"f{n}": {"type": "string"} for n in range(50)}}
    parts = {f"p{n}": part for n in range(round(1000 * share))}
    crd = definition("Wide", {"type": "object", "properties": parts})
    return Heavy("POST", f"{CRDS}?dryRun=All", _json(crd))


def costly_policy(namespace, share=1.0):
    group, name = "admissionregistration.k8s.io/v1", f"costly-{namespace}"
    rule = {"apiGroups": [GROUP], "apiVersions": ["v1"], "resources": ["judgeds"]}
    each = "object.spec.all(l, object.spec[l].all(x, object.spec[l].exists_one(y, x == y)))"
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"operations": ["CREATE"]}]},
        "validations": [{"expression": each}] * 9,
    }
    here = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    binding = {
        "policyName": name,
        "validationActions": ["Deny"],
        "matchResources": {"namespaceSelector": here},
    }
    needs = (
        _object(group, "ValidatingAdmissionPolicy", name, spec=policy),
        _object(group, "ValidatingAdmissionPolicyBinding", name, spec=binding),
        definition("Judged", _ANYTHING),
    )
    spec = {f"l{n}": list(range(120)) for n in range(max(1, round(10 * share)))}
    obj = _object(f"{GROUP}/v1", "Judged", "judged", spec=spec)
    return Heavy("POST", _custom(namespace, "Judged") + "?dryRun=All", _json(obj), needs=needs)


_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def large_yaml(namespace, share=1.0):
    lines = "".join(f"  - {{a: {n % 1000}, b: x}}\n" for n in range(round(160_000 * share)))
    head = f"apiVersion: {GROUP}/v1\nkind: Loose\nmetadata: {{name: loose}}\nspec:\n  items:\n"
    path, needs = _custom(namespace, "Loose") + "?dryRun=All", (definition("Loose", _ANYTHING),)
    return Heavy("POST", path, head + lines, "application/yaml", needs=needs)


def _pod(name, containers):
    listed = [{"name": f"c{number}", "image": "app"} for number in range(containers)]
    spec = {"containers": listed, "automountServiceAccountToken": False}
    return _object("v1", "Pod", name, spec=spec)


def many_containers(namespace, share=1.0):
    pod = _pod("crowded", round(5000 * share))
    return Heavy("POST", _core(namespace, "pods"), _json(pod))


def empty_containers(namespace, share=1.0):
    """Defaults make it fifty times as large. A few more would be refused at once."""
    pod = _object("v1", "Pod", "hollow", spec={"containers": [{}] * round(18_000 * share)})
    return Heavy("POST", _core(namespace, "pods"), _json(pod), refused=True)


def _variables(count, value):
    return [{"name": f"V{number}", "value": value} for number in range(count)]


def _template(count, value):
    container = {"name": "app", "image": "app", "env": _variables(count, value)}
    return _object("v1", "PodTemplate", "long", template={"spec": {"containers": [container]}})


def _patch(namespace, share, kind, body, query=""):
    path = _core(namespace, "podtemplates") + f"/long{query}"
    needs = (_template(round(12_000 * share), "a"),)
    return Heavy("PATCH", path, _json(body), f"application/{kind}", needs=needs)


def strategic_patch(namespace, share=1.0):
    changed = _template(round(12_000 * share), "b")
    return _patch(namespace, share, "strategic-merge-patch+json", changed)


def json_patch(namespace, share=1.0):
    place = "/template/spec/containers/0/env/{}/value"
    count = round(10_000 * share)
    operations = [{"op": "replace", "path": place.format(n), "value": "b"} for n in range(count)]
    return _patch(namespace, share, "json-patch+json", operations)


def apply(namespace, share=1.0):
    changed = _template(round(12_000 * share), "b")
    return _patch(namespace, share, "apply-patch+yaml", changed, "?fieldManager=other&force=true")


def yaml_reply(namespace, share=1.0):
    needs = (_template(round(12_000 * share), "a"),)
    path = _core(namespace, "podtemplates/long")
    return Heavy("GET", path, accept="application/yaml", needs=needs)


def wide_table(namespace, share=1.0):
    columns = [
        {"name": f"c{n}", "type": "string", "jsonPath": f'.spec.items[?(@.a=="{n}")].a'}
        for n in range(100)
    ]
    spec = {"items": [{"a": str(n)} for n in range(200)]}
    objects = [
        _object(f"{GROUP}/v1", "Tabled", f"t{n}", spec=spec) for n in range(round(100 * share))
    ]
    needs = (definition("Tabled", _ANYTHING, additionalPrinterColumns=columns), *objects)
    table = "application/json;as=Table;v=v1;g=meta.k8s.io"
    return Heavy("GET", _custom(namespace, "Tabled"), accept=table, needs=needs)


def _blob(name):
    return _object("v1", "ConfigMap", name, data={"blob": "x" * 1_000_000})


def many_large_gets(namespace, share=1.0):
    path = _core(namespace, "configmaps/blob")
    return Heavy("GET", path, needs=(_blob("blob"),), at_once=round(200 * share))


def pretty_list(namespace, share=1.0):
    needs = tuple(
        _template(2000, "a") | {"metadata": {"name": f"t{n}"}} for n in range(round(100 * share))
    )
    return Heavy("GET", _core(namespace, "podtemplates?pretty=true"), needs=needs)


def openapi(namespace, share=1.0):
    """The documents are built again after a definition is made."""
    part = {"type": "object", "properties": {f"f{n}": {"type": "string"} for n in range(50)}}
    spec = {"type": "object", "properties": {f"p{n}": part for n in range(100)}}
    kinds = (f"Shown{round(100 * share)}x{n}" for n in range(round(20 * share)))
    accept = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"
    needs = tuple(definition(kind, spec) for kind in kinds)
    return Heavy("GET", "/openapi/v2", accept=accept, needs=needs)


REQUESTS = {
    "a custom resource under costly rules": costly_rules,
    "a CRD with 800 rules": many_rules,
    "the first object under 800 rules": first_use_of_rules,
    "a CRD with a rule of 100 KB": long_rule,
    "a CRD with 50,000 fields": large_schema,
    "a create under a costly policy": costly_policy,
    "3 MB of YAML": large_yaml,
    "a pod of 5,000 containers": many_containers,
    "a strategic patch of 12,000 items": strategic_patch,
    "a JSON patch of 10,000 operations": json_patch,
    "an apply of 12,000 items": apply,
    "a get of 12,000 items as YAML": yaml_reply,
    "a table of 100 filtered columns": wide_table,
    "200 gets of 1 MB at once": many_large_gets,
    "an indented list of 25 MB": pretty_list,
    "OpenAPI after 20 large CRDs": openapi,
    # Last, since kube-apiserver works on at it long after its timeout.
    "a pod of 18,000 empty containers": empty_containers,
}


def prepare(server, request, namespace):
    """Creates what a request needs. Several requests may need the same definition."""
    for obj in request.needs:
        reply = server.request("POST", server.path(obj, namespace, named=False), obj)
        assert reply.code in (201, 409), reply
        if obj["kind"] == "CustomResourceDefinition":
            server.path(
                {"apiVersion": f"{GROUP}/v1", "kind": obj["spec"]["names"]["kind"]}, named=False
            )
