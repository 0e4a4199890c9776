from tests.harness import manifest

_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_VERSION = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": _ANYTHING}}
WIDGETS = manifest(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "widgets.example.com",
    spec={
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [_VERSION],
    },
)


def widget(name, **spec):
    return manifest("example.com/v1", "Widget", name, spec=spec)


def pod(name, **requests):
    container = {"name": "main", "image": "main", "resources": {"requests": requests}}
    return manifest("v1", "Pod", name, spec={"containers": [container]})
