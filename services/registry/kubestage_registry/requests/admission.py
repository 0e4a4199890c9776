"""Asks the admission stage about a user's write."""

import orjson

from kubestage.api.errors import forbidden
from kubestage.api.objects import Object, dig
from kubestage.codec.formats import plain_json
from kubestage.contracts.admission import MUTATE, VALIDATE
from kubestage.contracts.authz import AUTHORIZE
from kubestage.explain import assumed
from kubestage.pb.admission_pb2 import Review
from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage_registry.requests.call import Call
from kubestage_registry.store.operation import NO_ADMISSION, Admission


class _Remote:
    def __init__(self, call: Call, options: Object) -> None:
        self._call = call
        self._options = options
        self._cleared = ""
        """The operation, if admission has just said that no validating plugin would look at it."""

    def _review(self, operation: str, obj: Object | None, old: Object | None) -> Review:
        request = self._call.request
        kind = self._call.served.kind_of(request.subresource)
        options = {"kind": f"{operation.title()}Options", "apiVersion": "meta.k8s.io/v1"}
        name = request.name or dig(obj, "metadata", "name") or ""
        is_namespace = (request.group, request.resource) == ("", "namespaces")
        # A webhook in Go cannot read 3.0 into an integer.
        dump = plain_json if self._call.served.resource.custom else orjson.dumps
        return Review(
            operation=operation,
            group=request.group,
            version=request.version,
            resource=request.resource,
            subresource=request.subresource,
            namespace=name if is_namespace else self._call.namespace,
            name=name,
            api_version=kind.api_version,
            kind=kind.kind,
            object=dump(obj) if obj else b"",
            old_object=dump(old) if old else b"",
            options=orjson.dumps(options | self._options),
            dry_run=bool(self._options.get("dryRun")),
            user=request.user,
            assumed=[orjson.dumps(each) for each in assumed.current()],
        )

    async def mutate(self, operation: str, obj: Object | None, old: Object | None) -> Object | None:
        reply = await self._call.api.context.call(MUTATE, self._review(operation, obj, old))
        self._cleared = operation if reply.needs_no_validation else ""
        return orjson.loads(reply.object) if reply.object else None

    async def validate(self, operation: str, obj: Object | None, old: Object | None) -> None:
        cleared, self._cleared = self._cleared, ""
        if operation != cleared:
            await self._call.api.context.call(VALIDATE, self._review(operation, obj, old))

    def with_options(self, more: Object) -> Admission:
        return _Remote(self._call, self._options | more)

    async def authorize_create(self) -> None:
        request = self._call.request
        access = Access(
            user=request.user,
            verb="create",
            is_resource=True,
            group=request.group,
            version=request.version,
            resource=request.resource,
            namespace=request.namespace,
            name=request.name,
        )
        verdict = await self._call.api.context.call(AUTHORIZE, access)
        if verdict.decision != Verdict.ALLOW:
            why = verdict.reason or f'User "{request.user.name}" may change it, but not create it'
            raise forbidden(self._call.served.resource.group_resource, request.name, why)


def admission_for(call: Call, options: Object) -> Admission:
    """The stages' own writes skip it, so that starting up needs only etcd."""
    return _Remote(call, options) if call.request.HasField("user") else NO_ADMISSION
