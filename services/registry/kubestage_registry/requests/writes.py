"""The verbs that change things."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

import orjson

from kubestage import codec, offloop
from kubestage.api.errors import ApiError, bad_request, method_not_allowed
from kubestage.api.objects import Object, clone
from kubestage.explain import assumed
from kubestage.offloop import Pacer
from kubestage.pb.registry_pb2 import Reply
from kubestage_registry.requests import decoding, patching
from kubestage_registry.requests.admission import admission_for
from kubestage_registry.requests.assumptions import assumptions
from kubestage_registry.requests.call import Call
from kubestage_registry.requests.options import (
    Query,
    WriteOptions,
    check_list_options,
    write_options,
)
from kubestage_registry.requests.reads import find_page
from kubestage_registry.requests.rendering import render_list
from kubestage_registry.store.admit import mutated
from kubestage_registry.store.create import create, place_in_namespace, wipe_server_fields
from kubestage_registry.store.delete import delete
from kubestage_registry.store.operation import Operation, Outcome
from kubestage_registry.store.update import Revision, check_name, update
from kubestage_registry.store.views import View, builtin_manager, view_of
from kubestage_registry.strategy import Action

T = TypeVar("T")


def _operation(call: Call, options: WriteOptions) -> Operation:
    admission = admission_for(call, options.sent)
    return Operation(call.served, call.write(options.dry_run), options.manager, admission)


async def _body(call: Call, view: View, options: WriteOptions) -> Object:
    custom = call.served.resource.custom and view.gvk == call.served.gvk
    decode = partial(decoding.decode, call.request, view.gvk, view.accept, options.validation)
    return _placed(call, await _reading(call, partial(decode, custom)))


def _reading(call: Call, read: Callable[[], T]) -> Awaitable[T]:
    return offloop.run_pure(decoding.weight_of(call.request), read)


def _placed(call: Call, obj: Object) -> Object:
    if call.request.audit_objects:
        call.decoded = clone(obj)
    place_in_namespace(obj, call.namespace)
    return obj


async def _create(call: Call) -> Reply:
    request = call.request
    options = write_options(call.query, "CreateOptions", request.user_agent)
    operation = _operation(call, options)
    if action := call.api.actions.get((request.group, request.resource, request.subresource)):
        return await _act(call, action, operation, options)
    if request.subresource or not call.served.resource.storage_prefix:
        raise method_not_allowed()
    obj = await _body(call, view_of(call.served, ""), options)
    reply = await call.reply(await create(operation, obj))
    reply.name = operation.write.name
    return reply


async def _act(call: Call, action: Action, operation: Operation, options: WriteOptions) -> Reply:
    gvk = call.served.kind_of(call.request.subresource)

    def accept(obj: Object, unknown: list[str] | None = None) -> Object:
        obj = codec.conform(obj, gvk, unknown)
        action.defaults(obj)
        return obj

    request = call.request
    decode = partial(decoding.decode, request, gvk, accept, options.validation)
    obj = _placed(call, await _reading(call, partial(decode, aliases=action.also_accepts)))
    if not request.subresource:
        wipe_server_fields(obj)
    owning = builtin_manager(gvk, request.subresource).update(None, obj, options.manager)
    await offloop.drive(weight := offloop.weigh(obj), owning)
    obj = await mutated(operation, obj, None, accept)
    if action.prepare is not None:
        await action.prepare(obj, operation.write)
    await operation.admission.validate("CREATE", obj, None)
    result = await action.run(obj, operation.write)
    if result.get("kind") == "Status":
        status: Object = {"kind": "Status", "apiVersion": "v1", "metadata": {}} | result
        return await call.reply(Outcome(status, status.setdefault("code", 201)))
    result = {"kind": gvk.kind, "apiVersion": gvk.api_version} | result
    return await call.reply(Outcome(await offloop.run(weight, codec.conform, result, gvk), 201))


async def _update(call: Call) -> Reply:
    request = call.request
    options = write_options(call.query, "UpdateOptions", request.user_agent)
    view = view_of(call.served, request.subresource)
    sent = await _body(call, view, options)
    check_name(sent, request.name)

    async def make(old: Object | None) -> Object:
        new = clone(sent)
        owning = view.field_manager.update(old, new, options.manager)
        await offloop.drive(offloop.weigh(old, new), owning)
        return new

    may_create = call.served.strategy.create_on_update and not request.subresource
    revision = Revision(view, make, may_create, sent["metadata"].get("uid", ""))
    return await call.reply(await update(_operation(call, options), revision))


async def _patch(call: Call) -> Reply:
    media_type = patching.patch_type(call)
    is_apply = media_type == patching.APPLY
    options = write_options(call.query, "PatchOptions", call.request.user_agent, is_apply)
    operation, view = _operation(call, options), view_of(call.served, call.request.subresource)
    if is_apply:
        operation.is_apply = True
        read = partial(patching.applying, call, view, operation, options)
    else:
        read = partial(patching.patching, call, view, media_type, options)
    revision = await _reading(call, read)
    return await call.reply(await update(operation, revision))


def _deleting(call: Call, options: Object) -> Operation:
    write = call.write(bool(options.get("dryRun")))
    return Operation(call.served, write, admission=admission_for(call, options))


async def _delete_options(call: Call) -> Object:
    options = await _reading(call, partial(decoding.delete_options, call.request, call.query))
    if call.request.body:
        call.decoded = {"kind": "DeleteOptions", "apiVersion": call.served.api_version} | options
    return options


async def _delete(call: Call) -> Reply:
    options = await _delete_options(call)
    return await call.reply(await delete(_deleting(call, options), options))


async def _delete_collection(call: Call) -> Reply:
    query = call.query
    check_list_options(query, watching=bool(query.switch("watch")))
    options = await _delete_options(call)
    if not (query.text("resourceVersionMatch") or query.text("continue")) and query.revision():
        # What was created after that revision is spared.
        call.query = Query(f"resourceVersionMatch=Exact&{call.request.query}")
    entries, metadata = await find_page(call)
    pacer = Pacer()
    for entry in entries:
        if pacer.due():
            await pacer.pause()
        operation = _deleting(call, options)
        operation.write.name = entry.key.rpartition("/")[2]
        try:
            await delete(operation, options)
        except ApiError as error:
            if error.reason != "NotFound":
                raise
    chunks = await render_list(call.served, entries, metadata, call.form, call.pretty)
    return Reply(code=200, content_type=call.form.media_type, body=b"".join(chunks))


_VERBS: dict[str, Callable[[Call], Awaitable[Reply]]] = {
    "create": _create,
    "update": _update,
    "patch": _patch,
    "delete": _delete,
    "deletecollection": _delete_collection,
}


async def serve_write(call: Call) -> Reply:
    if (serve := _VERBS.get(call.request.verb)) is None:
        raise bad_request(f"{call.request.verb} is not a write")
    if assumed.PARAMETER in call.query and not call.request.verb.startswith("delete"):
        with assumed.assuming(await assumptions(call)):
            return await _audited(call, serve)
    return await _audited(call, serve)


async def _audited(call: Call, serve: Callable[[Call], Awaitable[Reply]]) -> Reply:
    if not call.request.audit_objects:
        return await serve(call)
    try:
        reply = await serve(call)
    except ApiError as error:
        if call.decoded is None or error.retry_after:
            raise
        reply = call.failure(error.status())
    if call.decoded is not None:
        reply.request_object = orjson.dumps(call.decoded)
    return reply
