"""A write, as plugins see it."""

from typing import Any

import orjson

from kubestage import offloop
from kubestage.api.errors import ApiError, forbidden
from kubestage.api.objects import GroupVersionKind, GroupVersionResource, Object
from kubestage.pb.admission_pb2 import Review
from kubestage.pb.user_pb2 import User

CREATE, UPDATE, DELETE, CONNECT = "CREATE", "UPDATE", "DELETE", "CONNECT"


class AdmissionRequest:
    """Objects are parsed when first read, and are empty where the request has none."""

    def __init__(self, review: Review) -> None:
        self.review = review
        self.operation: str = review.operation
        self.subresource: str = review.subresource
        self.name: str = review.name
        self.is_namespace = review.resource == "namespaces" and not review.group
        self.namespace: str = self.name if self.is_namespace else review.namespace
        self.second_pass = False
        """Mutating plugins all run once more after a webhook or a policy changes the object."""
        self.wants_second_pass = False
        self.memory: dict[object, Any] = {}
        """What a plugin keeps from the first pass for the second."""
        self._object: Object | None = None
        self._old_object: Object | None = None

    @property
    def resource(self) -> GroupVersionResource:
        return GroupVersionResource(self.review.group, self.review.version, self.review.resource)

    @property
    def kind(self) -> GroupVersionKind:
        return GroupVersionKind.of(self.review.api_version, self.review.kind)

    @property
    def user(self) -> User:
        return self.review.user

    @property
    def dry_run(self) -> bool:
        return self.review.dry_run

    @property
    def object(self) -> Object:
        """Mutating plugins change it in place."""
        if self._object is None:
            self._object = orjson.loads(self.review.object or b"{}")
        return self._object

    @object.setter
    def object(self, replacement: Object) -> None:
        self._object = replacement

    @property
    def old_object(self) -> Object:
        if self._old_object is None:
            self._old_object = orjson.loads(self.review.old_object or b"{}")
        return self._old_object

    @offloop.kept
    def weight(self) -> int:
        """Of one pass over the object, for `offloop`."""
        return offloop.weigh_json(self.review.object)

    @property
    def options(self) -> Object:
        typed = {"kind": f"{self.operation.title()}Options", "apiVersion": "meta.k8s.io/v1"}
        return {**orjson.loads(self.review.options or b"{}"), **typed}

    def encoded(self) -> bytes:
        """The object as it now stands."""
        if self._object is None or not self.review.object:
            return self.review.object
        return orjson.dumps(self._object)

    def forbid(self, why: str) -> ApiError:
        metadata = self.object.get("metadata") or {}
        name = self.name or metadata.get("name") or metadata.get("generateName") or "Unknown"
        return forbidden(self.resource.group_resource, name, why)
