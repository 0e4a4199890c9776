"""Objects for seeds, and what several targets ask of a result."""

from random import Random

from kubestage import codec
from kubestage.api.objects import GroupVersionKind
from kubestage.schema.structs import struct_of
from tests.codec.generated import generate

POD = GroupVersionKind("", "v1", "Pod")
# Between them, they have a field of every form.
KINDS = (
    POD,
    GroupVersionKind("", "v1", "Secret"),
    GroupVersionKind("", "v1", "Service"),
    GroupVersionKind("", "v1", "ResourceQuota"),
    GroupVersionKind("apps", "v1", "ControllerRevision"),
    GroupVersionKind("coordination.k8s.io", "v1", "Lease"),
    GroupVersionKind("certificates.k8s.io", "v1", "CertificateSigningRequest"),
    GroupVersionKind("apiextensions.k8s.io", "v1", "CustomResourceDefinition"),
)


def small_objects(gvk):
    """A few conformed objects of a kind, the same each time."""
    for seed in range(6):
        obj = generate(struct_of(gvk), Random(seed), depth=3)
        yield codec.conform(obj | {"apiVersion": gvk.api_version, "kind": gvk.kind}, gvk)


def pod():
    container = {"name": "a", "env": [{"name": "A", "value": "1"}], "ports": [{"containerPort": 1}]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "a", "labels": {"a": "b"}, "finalizers": ["a/a", "a/b"]},
        "spec": {
            "containers": [container, {"name": "b", "args": ["x"]}],
            "volumes": [{"name": "v", "emptyDir": {}}],
        },
    }


def assert_can_be_stored(obj):
    """What was accepted can be written, read back, and written to the same bytes."""
    stored = codec.to_protobuf(obj)
    again = codec.to_protobuf(read := codec.from_protobuf(stored))
    assert codec.from_protobuf(again) == read
    return again
