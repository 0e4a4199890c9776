"""What discovery and OpenAPI say of some definitions, less the words that are a server's own."""

import orjson

from tests.harness import eventually

_AGGREGATED = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
_STANDARD_FIELDS = ("apiVersion", "kind", "metadata")


def published(server, definitions):
    """Pairs of a name and a value. The reference publishes a little later than it serves."""
    kinds = {}
    for spec in (crd["spec"] for crd in definitions):
        for version in filter(lambda each: each["served"], spec["versions"]):
            kinds.setdefault((spec["group"], version["name"]), []).append(spec["names"])
    wanted = {place: _schema_names(*place, names) for place, names in kinds.items()}
    every = {name for names in wanted.values() for name in names}
    v2 = _once(server, "/openapi/v2", lambda body: every <= body["definitions"].keys())
    groups = server.request("GET", "/apis", headers=_AGGREGATED).ok()["items"]
    for group in groups:
        if any(group["metadata"]["name"] == name for name, _ in kinds):
            yield f"discovery of {group['metadata']['name']}", _by_resource(group["versions"])
    for (group, version), names in wanted.items():
        root = f"apis/{group}/{version}"
        listed = server.request("GET", f"/{root}").ok()["resources"]
        yield f"discovery of {root}", {each["name"]: each for each in listed}
        _once(server, "/openapi/v3", lambda body, root=root: root in body["paths"])
        v3 = _once(
            server,
            f"/openapi/v3/{root}",
            lambda body, names=names: names <= body["components"]["schemas"].keys(),
        )
        yield f"v3 paths of {root}", _operations(v3["paths"])
        for name in names:
            yield f"v3 schema of {name}", _unworded(v3["components"]["schemas"][name], name)
            yield f"v2 schema of {name}", _unworded(v2["definitions"][name], name)


def _schema_names(group, version, names):
    prefix = ".".join([*reversed(group.split(".")), version])
    return {f"{prefix}.{each[key]}" for each in names for key in ("kind", "listKind")}


def _once(server, path, is_whole):
    def document():
        reply = server.request("GET", path)
        return reply.code == 200 and is_whole(body := orjson.loads(reply.text)) and body

    return eventually(document, timeout=90, what=f"the definitions in {path}")


def _by_resource(versions):
    return [
        each | {"resources": {one["resource"]: one for one in each.get("resources", ())}}
        for each in versions
    ]


def _operations(value):
    if isinstance(value, dict):
        return {key: _operations(each) for key, each in value.items() if key != "description"}
    return list(map(_operations, value)) if isinstance(value, list) else value


def _unworded(schema, name):
    if name.endswith("List") and "items" in schema.get("properties", ()):
        return _operations(schema)
    return _without_standard_words(schema, is_resource=True)


def _without_standard_words(value, is_resource=False):
    if not isinstance(value, dict):
        return value
    value = {key: _without_standard_words(each) for key, each in value.items()}
    if is_resource or value.get("x-kubernetes-embedded-resource") is True:
        for name in _STANDARD_FIELDS:
            value.get("properties", {}).get(name, {}).pop("description", None)
    return value
