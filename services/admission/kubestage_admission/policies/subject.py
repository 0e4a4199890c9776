"""What policies need to know about a request, and about the cluster around it."""

from collections.abc import Sequence
from typing import Protocol

from kubestage.api.objects import GroupVersionKind, Object
from kubestage.api.resources import Resource


class Subject(Protocol):
    @property
    def request(self) -> Object:
        """The `request` of an AdmissionReview, with the object as it now stands."""

    async def matching(self, resources: Object) -> Object | None:
        """The request in the version that a MatchResources selects, or None if it selects none.

        With no `resourceRules`, as a binding may have, it selects every resource.
        """

    async def replace(self, obj: Object) -> None:
        """Takes a mutated object, in any version. Raises ApiError if it does not fit its kind."""

    async def namespace(self) -> Object | None:
        """The request's namespace."""

    async def authorize(self, spec: Object) -> Object:
        """The status of a SubjectAccessReview."""

    async def resource_of(self, kind: GroupVersionKind) -> Resource | None: ...

    async def schema_of(self, kind: GroupVersionKind) -> Object | None:
        """The OpenAPI v3 root schema."""

    async def find(
        self, resource: Resource, namespace: str, name: str, selector: Object
    ) -> Sequence[Object]:
        """The object of that name or, with no name, those that a LabelSelector selects."""
