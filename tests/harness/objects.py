"""Short ways to write objects."""


def manifest(api_version, kind, name="", /, *, metadata=None, **fields):
    named = {"name": name} if name else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": named | (metadata or {}), **fields}


def config_map(name="", /, *, metadata=None, **data):
    fields = {"data": data} if data else {}
    return manifest("v1", "ConfigMap", name, metadata=metadata, **fields)
