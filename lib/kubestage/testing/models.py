"""The official client's model objects, as the dicts that they stand for."""

import re
from importlib import import_module
from typing import Any

from kubestage import schema
from kubestage.api.objects import Object

_CLASS_NAME = re.compile(r"([A-Z][a-z]+)?(V\d+(?:(?:alpha|beta)\d+)?)([A-Z]\w+)")


def plain(model: Any) -> Any:
    """For JSON's encoder, which raises this TypeError for anything else."""
    package, is_model, _ = type(model).__module__.partition(".client.models")
    if not is_model:
        raise TypeError(f"a {type(model).__name__} is neither JSON nor a Kubernetes client's model")
    # This method uses no connection, and making one may need an event loop.
    client = object.__new__(import_module(f"{package}.client").ApiClient)
    return client.sanitize_for_serialization(model)


def as_object(given: Any) -> Object:
    """A model need not say its apiVersion and kind, which its class tells."""
    if isinstance(given, dict):
        return given
    obj: Object = plain(given)
    if named := _CLASS_NAME.fullmatch(type(given).__name__):
        group, version, kind = (named[1] or "").lower(), named[2].lower(), named[3]
        for gvk in (each.gvk for each in schema.all_resources()):
            if (gvk.version, gvk.kind) == (version, kind) and (gvk.group or "core").startswith(
                group
            ):
                return {"apiVersion": gvk.api_version, "kind": kind} | obj
    return obj
