"""Three links of the chain: before authentication, just after it, and last."""

import asyncio
import time
from contextlib import suppress
from itertools import takewhile
from urllib.parse import quote

import orjson

from kubestage import codec
from kubestage.api.errors import ApiError, bad_request, no_such_path
from kubestage.api.objects import GroupVersionKind, Object
from kubestage.api.users import user_info
from kubestage.codec import JSON
from kubestage.contracts.authz import AUTHORIZE
from kubestage.contracts.proxy import LOCATE
from kubestage.contracts.registry import WRITE
from kubestage.explain import EXPLAIN_HEADER, MEDIA_TYPE, TRACE_HEADER
from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage.pb.connect_pb2 import Connection
from kubestage.runtime import Context
from kubestage.telemetry.tracing import trace_id
from kubestage_gateway.explain.discretion import Discretion
from kubestage_gateway.extensions import Extensions
from kubestage_gateway.filters.authentication import authentication
from kubestage_gateway.request import Handler, Request, only_if
from kubestage_gateway.requestinfo import STREAMING_SUBRESOURCES
from kubestage_gateway.routes.resources import registry_request

_EXPLAIN, _TRACE = EXPLAIN_HEADER.lower().encode(), TRACE_HEADER.lower().encode()
_ASKING = frozenset((_EXPLAIN, _TRACE))
_AUTHORIZED: Object = {"stage": "gateway", "topic": "authorized"}
_OF_ACCESS = ("decision", "rbac", "authorized")
_DELETE_OPTIONS = GroupVersionKind("meta.k8s.io", "v1", "DeleteOptions")
_WRITES = ("create", "update", "patch", "delete", "deletecollection")


def forced_trace(context: Context, inner: Handler) -> Handler:
    """Traces a request that asks for it, if its caller may `get` the path /debug/trace."""

    async def check(request: Request) -> None:
        access = Access(user=request.user, verb="get", path="/debug/trace")
        if (await context.call(AUTHORIZE, access)).decision != Verdict.ALLOW:
            raise ApiError(403, "Forbidden", "")

    authenticated_check = authentication(context, lambda handler: handler, check)

    async def may_force(request: Request) -> bool:
        # The trace must hold authentication too, so the real one has to come after this.
        http = request.http
        credentials = list(http.fields), dict(http.headers)
        try:
            with suppress(ApiError):
                await authenticated_check(request)
                return True
            return False
        finally:
            http.fields, http.headers = credentials

    async def handle(request: Request) -> None:
        headers = request.http.headers
        forced = _TRACE in headers and not trace_id() and await may_force(request)
        request.notes.explain = _EXPLAIN in headers
        if not forced:
            return await inner(request)
        with context.tracing.request(
            f"{request.info.verb} {request.info.resource}", force=True
        ) as span:
            if span:
                span.set("url.path", request.info.path)
                request.reply_headers.append((b"x-trace-id", trace_id().encode()))
            return await inner(request)

    return only_if(lambda request: not _ASKING.isdisjoint(request.http.headers), handle, inner)


def _is_explained(request: Request) -> bool:
    return request.notes.explain


def dry_when_explained(context: Context, extensions: Extensions, inner: Handler) -> Handler:
    """An explained write is a dry run, and an exec meets admission. Anything else stops here."""

    async def handle(request: Request) -> None:
        info = request.info
        request.notes.findings.append(_AUTHORIZED)
        if not info.is_resource or (info.group, info.version) in extensions.remote:
            return
        if not info.routable or (info.rest and info.subresource != "proxy"):
            raise no_such_path()
        if not info.group and info.subresource in STREAMING_SUBRESOURCES:
            await _admit_connection(context, request)
        elif info.verb in _WRITES and not info.long_running:
            await _write_dry(context, request)

    return only_if(_is_explained, handle, inner)


async def _admit_connection(context: Context, request: Request) -> None:
    """Only admission's answer counts: nothing is reached, so the pod need not be running."""
    path = "".join(f"/{quote(step)}" for step in request.info.rest)
    try:
        await context.call(LOCATE, Connection(request=registry_request(request), path=path))
    except ApiError as error:
        if error.code >= 500 or any("denied" in each for each in request.notes.findings):
            raise


async def _write_dry(context: Context, request: Request) -> None:
    asked = registry_request(request)
    asked.query, asked.accept = f"dryRun=All&{asked.query}", JSON
    asked.content_type, asked.body = request.http.header(b"content-type"), await request.read_body()
    deleting = asked.verb.startswith("delete")
    if deleting and asked.body:
        asked.body, asked.content_type = _dry_delete_options(asked.body, asked.content_type), JSON
    if deleting or asked.body:
        await context.call(WRITE, asked)


def _dry_delete_options(body: bytes, content_type: str) -> bytes:
    """A delete's body replaces its query, and so has to ask for the dry run itself."""
    media_type = content_type.partition(";")[0].strip().lower() or JSON
    value = codec.parse(body, media_type, _DELETE_OPTIONS).value
    options = {} if value is None else value
    if not isinstance(options, dict) or not isinstance(options.get("dryRun", []), list | None):
        raise bad_request("the body of a delete must be DeleteOptions")
    return orjson.dumps(options | {"dryRun": options.get("dryRun") or ["All"]})


def _authorization(findings: list[Object]) -> list[Object]:
    """Those of the gateway's last question to authz.

    Earlier ones are about impersonation, and later ones are other stages' questions.
    """
    last: list[Object] = []
    current: list[Object] = []
    for finding in takewhile(lambda each: each["topic"] != "authorized", findings):
        if finding["topic"] in _OF_ACCESS:
            current.append(finding)
        elif finding["stage"] == "authz":
            last, current = current, []
    return last


def explanation(context: Context, inner: Handler) -> Handler:
    """Answers with what the stages found, in place of the reply or the refusal."""

    async def handle(request: Request) -> None:
        caller, refusal = request.user, None
        request.notes.annotations["kubestage.io/explained"] = "true"
        try:
            await inner(request)
        except ApiError as error:
            refusal = error.status()
        seconds, request.notes.explain = time.time() - request.received, False
        discretion = Discretion(context, caller, request.access())
        findings = await asyncio.gather(*map(discretion.shown, request.notes.findings))
        info = request.info
        asked = ("verb", "group", "resource", "subresource", "namespace", "name", "path")
        answer: Object = {
            "allowed": refusal is None,
            "refusal": refusal,
            "request": {key: getattr(info, key) for key in asked},
            "caller": user_info(caller),
            "user": user_info(request.user),
            "authorization": _authorization(findings),
            "findings": [each for each in findings if each["topic"] not in _OF_ACCESS],
            "warnings": request.notes.warnings,
            "seconds": seconds,
            "traceID": trace_id(),
        }
        return request.reply(200, MEDIA_TYPE, orjson.dumps(answer))

    return only_if(_is_explained, handle, inner)
