"""A definition as etcd holds it, which is `apiextensions.k8s.io/v1beta1`.

That version states once whatever all of a definition's versions share. Causes of a 422 name
fields as it does, so the checks read this form too.
"""

from kubestage.api.objects import Object
from kubestage_registry.crds.structure import fingerprint

V1 = "apiextensions.k8s.io/v1"
V1BETA1 = "apiextensions.k8s.io/v1beta1"

_COLUMNS = "additionalPrinterColumns"
_SHARED = {
    "schema": "validation",
    "subresources": "subresources",
    _COLUMNS: _COLUMNS,
    "selectableFields": "selectableFields",
}
"""A version's field, and its name when the spec holds it for all."""


def convert(crd: Object, api_version: str) -> Object:
    """The result shares parts with `crd`."""
    spec = folded_spec(crd["spec"]) if api_version == V1BETA1 else _unfolded_spec(crd["spec"])
    return crd | {"apiVersion": api_version, "spec": spec}


def folded_spec(v1_spec: Object) -> Object:
    versions = [_with_columns(v, "jsonPath", "JSONPath") for v in v1_spec.get("versions") or ()]
    spec: Object = {"preserveUnknownFields": False} | v1_spec | {"versions": versions}
    if versions:
        spec["version"] = versions[0]["name"]
    for own, shared in _SHARED.items():
        everywhere = all(own in version for version in versions)
        if everywhere and len({fingerprint(version[own]) for version in versions}) == 1:
            for version in versions:
                spec[shared] = version.pop(own)
    if conversion := spec.get("conversion"):
        webhook = _renamed(conversion.get("webhook") or {}, "clientConfig", "webhookClientConfig")
        spec["conversion"] = {"strategy": conversion["strategy"]} | webhook
    return spec


def _unfolded_spec(folded: Object) -> Object:
    spec: Object = {"preserveUnknownFields": True, "scope": "Namespaced"} | folded
    only = {"name": spec.pop("version", ""), "served": True, "storage": True}
    shared = {own: spec.pop(name) for own, name in _SHARED.items() if name in spec}
    spec["versions"] = [
        _with_columns(version | shared, "JSONPath", "jsonPath")
        for version in spec.get("versions") or [only]
    ]
    if not spec["preserveUnknownFields"]:
        del spec["preserveUnknownFields"]
    webhook = _renamed(spec.get("conversion") or {}, "webhookClientConfig", "clientConfig")
    spec["conversion"] = {"strategy": webhook.pop("strategy", "None")}
    if webhook:
        spec["conversion"]["webhook"] = {"conversionReviewVersions": ["v1beta1"]} | webhook
    return spec


def _with_columns(version: Object, old: str, new: str) -> Object:
    if _COLUMNS not in version:
        return dict(version)
    return version | {_COLUMNS: [_renamed(column, old, new) for column in version[_COLUMNS]]}


def _renamed(obj: Object, old: str, new: str) -> Object:
    return {new if key == old else key: value for key, value in obj.items()}
