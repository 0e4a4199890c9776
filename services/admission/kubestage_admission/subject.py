"""A request as webhooks and policies see it: in the version that they ask for."""

from collections.abc import Sequence

from kubestage import codec, offloop, schema
from kubestage.api.errors import bad_request, unavailable
from kubestage.api.objects import GroupVersionKind, GroupVersionResource, Object, dig
from kubestage.api.pods import labels_of
from kubestage.api.resources import Resource
from kubestage.api.selectors import format_label_selector, from_label_selector
from kubestage.api.users import new_user, user_info
from kubestage.contracts.authz import AUTHORIZE
from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage.schema.structs import struct_of
from kubestage_admission import matching
from kubestage_admission.cluster import Cluster
from kubestage_admission.request import CONNECT, DELETE, AdmissionRequest

_EVERYTHING = [
    {"operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"]}
]


class Subject:
    def __init__(self, cluster: Cluster, request: AdmissionRequest) -> None:
        self.request = request
        self._cluster = cluster
        self._converted: dict[GroupVersionResource, Object] = {}
        self._pacer = offloop.Pacer()

    async def pace(self) -> None:
        """Lets other requests run, between policies, bindings and parameters."""
        if self._pacer.due():
            await self._pacer.pause()

    @property
    def described(self) -> Object:
        """The `request` of an AdmissionReview, less its uid, with the object as it now stands."""
        request = self.request
        kind, resource = request.kind._asdict(), request.resource._asdict()
        optional = {
            "subResource": request.subresource,
            "requestSubResource": request.subresource,
            "name": request.name,
            "namespace": request.namespace,
        }
        return {
            "kind": kind,
            "resource": resource,
            "requestKind": kind,
            "requestResource": resource,
            **{key: value for key, value in optional.items() if value},
            "operation": request.operation,
            "userInfo": user_info(request.user),
            "object": request.object or None,
            "oldObject": request.old_object or None,
            "dryRun": request.dry_run,
            "options": None if request.operation == CONNECT else request.options,
        }

    async def matching(self, wanted: Object) -> Object | None:
        """`described`, in the version that a MatchResources selects; None if it selects none.

        With no `resourceRules`, as a binding may have, it selects every resource.
        """
        exact = wanted.get("matchPolicy") == "Exact"
        version = await self._version(wanted.get("resourceRules") or _EVERYTHING, exact)
        if (
            version is None
            or await self._version(wanted.get("excludeResourceRules") or (), exact)
            or not matching.selects_object(wanted.get("objectSelector"), self.request)
            or not await self._selects_namespace(wanted.get("namespaceSelector") or {})
        ):
            return None
        if version not in self._converted:
            is_own = version == self.request.resource
            describing = self._described_whole() if is_own else self._described_as(version)
            self._converted[version] = await describing
        return self._converted[version]

    async def replace(self, obj: Object) -> None:
        """Takes a mutated object, in any version. Raises ApiError if it does not fit its kind."""
        kind = self.request.kind
        if not isinstance(obj, dict) or obj.get("kind") != kind.kind:
            raise bad_request(f"the object is no longer a {kind.kind}")
        resource = await self._served(self.request.resource)
        if resource is not None and resource.storage_prefix and resource.gvk == kind:
            obj = await self._cluster.registry.convert(resource.gvr, obj, kind.api_version)
        else:
            obj = await offloop.run(offloop.weigh(obj), codec.conform, obj, kind)
        self.request.object = obj
        self._converted.clear()

    async def namespace(self) -> Object | None:
        return await self._cluster.find_namespace(self.request.namespace)

    async def authorize(self, spec: Object) -> Object:
        """The status of a SubjectAccessReview."""
        verdict = await self._cluster.context.call(AUTHORIZE, _access(spec))
        allowed = verdict.decision == Verdict.ALLOW
        return {"allowed": allowed, "reason": verdict.reason, "evaluationError": verdict.error}

    async def resource_of(self, kind: GroupVersionKind) -> Resource | None:
        catalog = await self._cluster.context.catalog.current()
        found = next((each for each in catalog.resources if each.gvk == kind), None)
        if found is None and any(each.group == kind.group for each in catalog.unreadable):
            raise unavailable(f"a definition in {kind.group} cannot be read", 0)
        return found

    async def schema_of(self, kind: GroupVersionKind) -> Object | None:
        """The OpenAPI v3 root schema."""
        resource = await self.resource_of(kind)
        if resource is not None and resource.custom:
            catalog = await self._cluster.context.catalog_with_schemas.current()
            return catalog.schemas.get(resource.gvr)
        return schema.definitions().get(schema.definition_name(kind))

    async def find(
        self, resource: Resource, namespace: str, name: str, selector: Object
    ) -> Sequence[Object]:
        """The object of that name or, with no name, those that a LabelSelector selects."""
        registry = self._cluster.registry
        if name:
            return list(filter(None, [await registry.get(resource.gvr, name, namespace)]))
        labels = format_label_selector(selector) if from_label_selector(selector) else ""
        typed = {"apiVersion": resource.gvk.api_version, "kind": resource.kind}
        return [typed | each for each in await registry.list(resource.gvr, namespace, labels)]

    async def _version(self, rules: Sequence[Object], exact: bool) -> GroupVersionResource | None:
        asked = self.request.resource
        rules = [rule for rule in rules if matching.could_match(rule, self.request)]
        if any(matching.names_version(rule, asked) for rule in rules):
            return asked
        if exact or not rules:
            return None
        versions = [
            each.gvr
            for each in (await self._cluster.context.catalog.current()).resources
            if each.plural == asked.resource and each.group in matching.groups_of(asked)
        ]
        return next((v for r in rules for v in versions if matching.names_version(r, v)), None)

    async def _selects_namespace(self, selector: Object) -> bool:
        request, wanted = self.request, from_label_selector(selector)
        if not wanted or not (request.namespace or request.is_namespace):
            return True
        if request.is_namespace and not request.subresource and request.operation != DELETE:
            return wanted.matches(labels_of(request.object))
        return wanted.matches(labels_of(await self._cluster.namespace(request.namespace)))

    async def _served(self, wanted: GroupVersionResource) -> Resource | None:
        catalog = self._cluster.context.catalog
        found = next((each for each in catalog.last.resources if each.gvr == wanted), None)
        return found or next(
            (r for r in (await catalog.current()).resources if r.gvr == wanted), None
        )

    async def _described_whole(self) -> Object:
        """What a strategy or a plugin has left is not yet in the form that Go would write."""
        described, request = self.described, self.request
        if described["object"] and request.operation != CONNECT and struct_of(request.kind):
            weight = offloop.weigh(request.object)
            described["object"] = await offloop.run(
                weight, codec.conform, request.object, request.kind
            )
        return described

    async def _described_as(self, version: GroupVersionResource) -> Object:
        resource = await self._served(version)
        assert resource is not None
        described = self.described | {"resource": resource.gvr._asdict()}
        # A Scale is the same in every version of its parent.
        if self.request.kind.kind == resource.kind:
            described["kind"] = resource.gvk._asdict()
            for key in ("object", "oldObject"):
                described[key] = described[key] and await self._cluster.registry.convert(
                    self.request.resource, described[key], resource.gvk.api_version
                )
        return described


def _access(spec: Object) -> Access:
    user = new_user(
        spec.get("user", ""), spec.get("uid", ""), spec.get("groups") or (), spec.get("extra")
    )
    if "resourceAttributes" not in spec:
        return Access(user=user, **spec["nonResourceAttributes"])
    wanted = spec["resourceAttributes"]
    return Access(
        user=user,
        is_resource=True,
        label_selector=dig(wanted, "labelSelector", "rawSelector"),
        field_selector=dig(wanted, "fieldSelector", "rawSelector"),
        **{key: value for key, value in wanted.items() if not key.endswith("Selector")},
    )
