"""Get and list, and the rules for which revision they show."""

import base64
import posixpath
import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress

import orjson

from kubestage import codec
from kubestage.api.errors import ApiError, bad_request, expired, no_such_path, timeout
from kubestage.api.objects import Object
from kubestage.offloop import Pacer
from kubestage.pb.registry_pb2 import Reply
from kubestage.rpc import make_room
from kubestage_registry.requests.call import Call
from kubestage_registry.requests.forms import check_form
from kubestage_registry.requests.options import check_list_options
from kubestage_registry.requests.rendering import PLAIN_JSON, render_list
from kubestage_registry.served import Served
from kubestage_registry.storage.backend import Compacted
from kubestage_registry.storage.entry import Entry
from kubestage_registry.store.operation import Outcome
from kubestage_registry.store.select import candidates, matching

_TOKEN_VERSION = "meta.k8s.io/v1"
_WAIT_FOR_REVISION = 3.0
_LATEST = -1
_BASE64_URL = re.compile(r"[-_A-Za-z0-9]*")


class _PageExpired(ApiError):
    """Its Status carries a token that goes on from the same key, at the latest revision."""

    def __init__(self, start: str) -> None:
        super().__init__(410, "Expired", "the continue token is too old for a consistent list")
        self._token = _token(_LATEST, start)

    def status(self) -> Object:
        return super().status() | {"metadata": {"continue": self._token}}


def _token(revision: int, start: str) -> str:
    """kube-apiserver's own format, so that a list can go on through either server."""
    text = orjson.dumps({"v": _TOKEN_VERSION, "rv": revision, "start": start})
    return base64.urlsafe_b64encode(text).decode().rstrip("=")


def _read_token(token: str) -> tuple[int, str]:
    token, content = token.replace("\r", "").replace("\n", ""), None
    if _BASE64_URL.fullmatch(token):
        with suppress(ValueError):
            content = orjson.loads(base64.urlsafe_b64decode(token + "=" * (-len(token) % 4)))
    match content:
        case {"v": "meta.k8s.io/v1", "rv": revision, "start": str(start), **more} if not more:
            key = start.removeprefix("/")
            is_clean = not key.startswith("/") and posixpath.normpath(f"/{key}") == f"/{key}"
            if start and is_clean and type(revision) is int and 0 < abs(revision) < 2**63:
                return revision, key
    raise bad_request(
        "invalid continue token: continue key is not valid: this server did not give it"
    )


async def require_revision(served: Served, revision: int) -> None:
    if not await served.cache.reach(revision, _WAIT_FOR_REVISION):
        error = timeout(f"Too large resource version: {revision}, current: {served.cache.revision}")
        cause = {"reason": "ResourceVersionTooLarge", "message": "Too large resource version"}
        error.details = {"causes": [cause], "retryAfterSeconds": 1}
        raise error


async def _be_new_enough(call: Call) -> None:
    if call.query.text("resourceVersion"):
        await require_revision(call.served, call.query.revision())
    else:
        await call.served.cache.catch_up()


async def _computed(call: Call) -> list[Entry]:
    served = call.served
    objects = await call.api.computed_lists[served.resource.group_resource]()
    own_type = {"kind": served.gvk.kind, "apiVersion": served.api_version}
    return [
        Entry(obj["metadata"]["name"], codec.encode(own_type | obj, codec.JSON), 0)
        for obj in objects
    ]


async def serve_get(call: Call) -> Reply:
    served, request = call.served, call.request
    if request.verb != "get":
        raise bad_request(f"{request.verb} is not a get")
    if request.subresource and "update" not in served.subresources[request.subresource].verbs:
        raise no_such_path()
    if call.query.switch("export"):
        raise bad_request("the export parameter, deprecated since v1.14, is no longer supported")
    if served.resource.storage_prefix:
        await _be_new_enough(call)
        entry = served.collection.entries.get(served.key(call.namespace, request.name))
    else:
        entry = next((each for each in await _computed(call) if each.key == request.name), None)
    if entry is None:
        raise served.not_found(request.name)
    await make_room(len(entry.data))
    return await call.reply(Outcome(entry))


async def _as_of(call: Call, revision: int, start: str) -> list[Entry]:
    """Raises Compacted."""
    served, prefix = call.served, call.selection.prefix
    await require_revision(served, revision)
    if revision >= served.collection.floor:
        return served.collection.snapshot(prefix, prefix + start, revision)
    entries = await served.cache.read_at(served.collection, prefix, revision)
    return [entry for entry in entries if entry.key >= prefix + start]


async def _candidates(call: Call, limit: int) -> tuple[list[Entry], int]:
    query = call.query
    if token := query.text("continue"):
        revision, start = _read_token(token)
        if query.revision():
            raise bad_request("specifying resource version is not allowed when using continue")
        if revision < 0:
            await call.served.cache.catch_up()
            revision = call.served.cache.revision
        try:
            return await _as_of(call, revision, start), revision
        except Compacted:
            raise _PageExpired(start) from None
    match, wanted = query.text("resourceVersionMatch"), query.revision()
    if match == "Exact" or (wanted and limit and not match):
        try:
            return await _as_of(call, wanted, ""), wanted
        except Compacted:
            raise expired("The resourceVersion for the provided list is too old.") from None
    await _be_new_enough(call)
    return await candidates(call.served, call.selection)


async def find_page(call: Call) -> tuple[Sequence[Entry], Object]:
    """The entries that a list request selects, and the list's metadata."""
    check_list_options(call.query, watching=False)
    served, selection, query = call.served, call.selection, call.query
    if not served.resource.storage_prefix:
        return (await matching(served, selection, await _computed(call)))[0], {}
    limit = max(query.integer("limit") or 0, 0)
    if query.text("resourceVersion") == "0" and not query.text("continue"):
        # Informers rely on getting everything at once here.
        limit = 0
    entries, revision = await _candidates(call, limit)
    found, left = await matching(served, selection, entries, limit)
    metadata: Object = {"resourceVersion": str(revision)}
    if left:
        metadata["continue"] = _token(revision, found[-1].key[len(selection.prefix) :] + "\0")
        if not selection.filters:
            metadata["remainingItemCount"] = left
    return found, metadata


async def serve_list(call: Call) -> AsyncGenerator[Reply, None]:
    if call.request.verb != "list":
        raise bad_request(f"{call.request.verb} is not a list")
    try:
        entries, metadata = await find_page(call)
    except _PageExpired as error:
        yield call.failure(error.status())
        return
    check_form(call.form, "list")
    chunks = await render_list(call.served, entries, metadata, call.form, call.pretty)
    await make_room(sum(len(each.data) for each in entries[:256]))
    first = Reply(code=200, content_type=call.form.media_type, body=next(chunks))
    if call.request.audit_objects and call.form != PLAIN_JSON:
        as_json = await render_list(call.served, entries, metadata, PLAIN_JSON, False)
        first.response_object = b"".join(as_json)
    yield first
    pacer = Pacer()
    for chunk in chunks:
        yield Reply(body=chunk)
        if pacer.due():
            await pacer.pause()
