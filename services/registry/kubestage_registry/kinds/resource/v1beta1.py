"""v1beta1 has a request's `exactly` inline, and a device's details under `basic`."""

from kubestage.api.objects import Object, clone, dig
from kubestage_registry.kinds.resource.claims import default_request, toleration_defaults
from kubestage_registry.kinds.resource.devices import device_defaults

VERSION = "resource.k8s.io/v1beta1"
_NEVER_EXACT = ("name", "firstAvailable")


def _requests(obj: Object) -> list[Object]:
    spec = obj["spec"].get("spec", obj["spec"])
    return dig(spec, "devices", "requests") or []


def _devices(obj: Object) -> list[Object]:
    devices = obj["spec"].get("devices")
    return devices if isinstance(devices, list) else []


def set_defaults(obj: Object) -> None:
    for request in _requests(obj):
        own = [request] if request.get("deviceClassName") else []
        for each in own + request.get("firstAvailable", []):
            default_request(each)
    for result in dig(obj, "status", "allocation", "devices", "results") or ():
        toleration_defaults(result)
    for device in _devices(obj):
        device_defaults(device.get("basic", {}))


def to_newer(obj: Object) -> Object:
    obj = clone(obj)
    for request in _requests(obj):
        exact = {key: request.pop(key) for key in list(request) if key not in _NEVER_EXACT}
        if any(value != "" for value in exact.values()):
            request["exactly"] = exact
    for device in _devices(obj):
        device.update(device.pop("basic", {}))
    return obj


def from_newer(obj: Object) -> Object:
    obj = clone(obj)
    for request in _requests(obj):
        request.update({"deviceClassName": ""} | request.pop("exactly", {}))
    for device in _devices(obj):
        device["basic"] = {key: device.pop(key) for key in list(device) if key != "name"}
    return obj


def convert(obj: Object, api_version: str) -> Object:
    if obj["apiVersion"] == VERSION:
        obj = to_newer(obj)
    return (from_newer(obj) if api_version == VERSION else obj) | {"apiVersion": api_version}
