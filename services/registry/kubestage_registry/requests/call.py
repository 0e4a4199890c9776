"""One request from a client, with what it names looked up."""

from dataclasses import dataclass
from functools import cached_property

from prometheus_client import Gauge

from kubestage import codec, notes
from kubestage.api import names
from kubestage.api.errors import bad_request, method_not_allowed, no_such_path
from kubestage.api.objects import GroupResource, Object
from kubestage.api.quoting import quoted
from kubestage.api.resources import Resource
from kubestage.api.users import API_SERVER
from kubestage.pb.registry_pb2 import Reply, Request
from kubestage_registry.grants import require_gateway, require_grant
from kubestage_registry.requests.forms import Form, check_form, negotiate, wants_pretty
from kubestage_registry.requests.options import Query
from kubestage_registry.requests.rendering import PLAIN_JSON, render, render_entry, render_object
from kubestage_registry.served import Selection, Served
from kubestage_registry.servedapi import ServedApi
from kubestage_registry.storage.entry import Entry
from kubestage_registry.store.operation import Outcome
from kubestage_registry.store.views import view_of
from kubestage_registry.strategy import Write

_ACROSS_NAMESPACES = ("list", "watch")
_DEPRECATED = Gauge(
    "apiserver_requested_deprecated_apis",
    "1 for each deprecated API that has been asked for.",
    ("group", "version", "resource", "subresource", "removed_release"),
)


@dataclass
class Call:
    api: ServedApi
    request: Request
    served: Served
    namespace: str
    query: Query
    form: Form
    pretty: bool
    decoded: Object | None = None
    """The body, for the audit log."""

    @cached_property
    def selection(self) -> Selection:
        query = self.query
        fields = query.text("fieldSelector")
        selection = self.served.selection(self.namespace, query.text("labelSelector"), fields)
        name = self.request.name
        if name and selection.fields and selection.fields.exact("metadata.name") != name:
            raise bad_request("fieldSelector metadata.name doesn't match requested name")
        return selection

    def write(self, dry_run: bool) -> Write:
        request = self.request
        user = request.user if request.HasField("user") else API_SERVER
        resource, part = self.served.resource, request.subresource
        return Write(
            resource,
            self.namespace,
            request.name,
            part,
            user,
            dry_run,
            self.served.neighbours.gates,
        )

    async def reply(self, outcome: Outcome) -> Reply:
        if isinstance(outcome.value, Entry) or outcome.value.get("kind") != "Status":
            check_form(self.form, self.request.verb)
        reply = Reply(code=outcome.code, content_type=self.form.media_type)
        reply.body = await self._render(outcome.value, self.form, self.pretty)
        if self.request.audit_objects and (self.form != PLAIN_JSON or self.pretty):
            reply.response_object = await self._render(outcome.value, PLAIN_JSON, False)
        return reply

    def failure(self, status: Object) -> Reply:
        """For an error that must carry more than an ApiError can."""
        body = codec.encode(status, self.form.media_type, pretty=self.pretty)
        reply = Reply(code=status["code"], content_type=self.form.media_type, body=body)
        if self.request.audit_objects:
            reply.response_object = codec.encode(status, codec.JSON)
        return reply

    async def _render(self, value: Entry | Object, form: Form, pretty: bool) -> bytes:
        served, table = self.served, self.served.strategy.table
        if self.request.subresource == "scale":
            parent = await served.read(value) if isinstance(value, Entry) else value
            return render(view_of(served, "scale").show(parent), form, None, pretty)
        if isinstance(value, Entry):
            return await render_entry(served, value, form, pretty)
        is_own_kind = value.get("kind") == served.gvk.kind
        return await render_object(value, form, table if is_own_kind else None, pretty)


async def open_call(api: ServedApi, request: Request) -> Call:
    resource = GroupResource(request.group, request.resource)
    if request.HasField("user"):
        require_gateway(resource)
    else:
        require_grant(request.verb, resource, request.subresource)
    served = await api.catalog.find(request.group, request.version, request.resource)
    namespace = _namespace(served, request)
    _check_verb(served, request)
    for what, value in (("name", request.name), ("namespace", namespace)):
        if value and (problems := names.path_segment(value)):
            raise bad_request(f"invalid {what} {quoted(value)}: {problems[0]}")
    if served.resource.deprecation and request.HasField("user"):
        _note_deprecated(served.resource, request.subresource)
    query = Query(request.query)
    form = negotiate(request, query, served.resource.custom and request.subresource != "scale")
    pretty = form.media_type == codec.JSON and wants_pretty(request, query)
    return Call(api, request, served, namespace, query, form, pretty)


def _note_deprecated(resource: Resource, subresource: str) -> None:
    notes.warn(resource.deprecation)
    if not resource.custom:
        removed = resource.deprecation.partition("unavailable in v")[2].partition("+")[0]
        _DEPRECATED.labels(*resource.gvr, subresource, removed).set(1)


def _namespace(served: Served, request: Request) -> str:
    if not served.resource.namespaced:
        is_own_name = served.resource.group_resource == ("", "namespaces")
        if request.namespace and not (is_own_name and request.namespace == request.name):
            raise no_such_path()
        return ""
    if not request.namespace and request.name:
        raise no_such_path()
    if not request.namespace and request.verb not in _ACROSS_NAMESPACES:
        raise method_not_allowed() if "list" in served.resource.verbs else no_such_path()
    return request.namespace


def _check_verb(served: Served, request: Request) -> None:
    if request.subresource and request.subresource not in served.subresources:
        raise served.not_found(request.name) if served.resource.custom else no_such_path()
    part = served.subresources.get(request.subresource)
    needs_name = bool(part) or request.verb in ("get", "update", "patch", "delete")
    if request.name and not part and "get" not in served.resource.verbs:
        raise no_such_path()
    if request.verb not in (part or served.resource).verbs:
        raise method_not_allowed()
    if request.verb != "watch" and needs_name != bool(request.name):
        raise method_not_allowed()
