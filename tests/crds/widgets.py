"""Short ways to write a definition and its objects. Each case has an API group of its own."""

from concurrent.futures import ThreadPoolExecutor

from tests.harness import NS, Create, Get, Patch, Request, manifest
from tests.harness.steps import Play

GROUP = f"{NS}.example.com"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
LONG_AGO = "2001-01-01T00:00:00Z"
KEEP = {"x-kubernetes-preserve-unknown-fields": True}
ANYTHING = {"type": "object", **KEEP}
STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def record(*required, **properties):
    demanded = {"required": list(required)} if required else {}
    return {"type": "object", "properties": properties, **demanded}


def array(items, list_type=None, *keys):
    typed = {"x-kubernetes-list-type": list_type} if list_type else {}
    keyed = {"x-kubernetes-list-map-keys": list(keys)} if keys else {}
    return {"type": "array", "items": items, **typed, **keyed}


def mapping(values):
    return {"type": "object", "additionalProperties": values}


def ruled(schema, *rules):
    listed = [{"rule": rule} if isinstance(rule, str) else rule for rule in rules]
    return schema | {"x-kubernetes-validations": listed}


def version(name="v1", schema=ANYTHING, *, storage=True, served=True, **fields):
    described = {"schema": {"openAPIV3Schema": schema}} if schema is not None else {}
    return {"name": name, "served": served, "storage": storage, **described, **fields}


def definition(*versions, plural="widgets", group=GROUP, names=None, metadata=None, **spec):
    return manifest(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        f"{plural}.{group}",
        metadata=metadata,
        spec={
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": plural, "kind": plural[:-1].title(), **(names or {})},
            "versions": list(versions) or [version()],
            **spec,
        },
    )


def with_spec(schema, **fields):
    return definition(version(schema=record(spec=schema), **fields))


def widget(name="a", api="v1", /, **fields):
    return manifest(f"{GROUP}/{api}", "Widget", name, **fields)


def conditions(crd):
    return {
        each["type"]: (each["status"], each["reason"]) for each in crd["status"]["conditions"] or ()
    }


def is_established(reply):
    return conditions(reply.body).get("Established", ("",))[0] == "True"


def installed(crd):
    spec = crd["spec"]
    objects = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
    # The reference holds each create for two seconds while a definition is newly established.
    ages = [
        {"op": "add", "path": f"/status/conditions/{n}/lastTransitionTime", "value": LONG_AGO}
        for n in range(2)
    ]
    return [
        Create(crd, setup=True),
        Get(crd, until=is_established, setup=True),
        Patch(crd, ages, "json", subresource="status", setup=True),
        Request("GET", objects, until=succeeds, setup=True),
    ]


def succeeds(reply):
    return reply.code == 200


def assert_same(steps, kubestage, reference):
    """Plays the steps on both, and then removes the definitions that they made."""
    with ThreadPoolExecutor() as pool:
        ours, theirs = pool.map(_play, (kubestage, reference), (steps, steps))
    assert ours == theirs, "\n".join(ours.explain(theirs))
    return ours


def _play(server, steps):
    play = Play(server)
    try:
        return play.run(steps)
    finally:
        for step in steps:
            is_kept = isinstance(step, Create) and "dryRun" not in step.params
            if is_kept and step.obj["kind"] == "CustomResourceDefinition":
                server.request("DELETE", server.path(play.resolve(step.obj)))
