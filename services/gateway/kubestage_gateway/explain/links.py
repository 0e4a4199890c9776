"""Three links of the chain: before authentication, just after it, and last."""

import asyncio
import time
from contextlib import suppress
from itertools import takewhile

import orjson

from kubestage.api.errors import ApiError, no_such_path
from kubestage.api.objects import Object
from kubestage.api.users import user_info
from kubestage.codec import JSON
from kubestage.contracts.authz import AUTHORIZE
from kubestage.contracts.registry import WRITE
from kubestage.explain import EXPLAIN_HEADER, MEDIA_TYPE, TRACE_HEADER
from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage.runtime import Context
from kubestage.telemetry.tracing import trace_id
from kubestage_gateway.explain.discretion import Discretion
from kubestage_gateway.extensions import Extensions
from kubestage_gateway.filters.authentication import authentication
from kubestage_gateway.request import Handler, Request, only_if
from kubestage_gateway.routes.resources import registry_request

_EXPLAIN, _TRACE = EXPLAIN_HEADER.lower().encode(), TRACE_HEADER.lower().encode()
_ASKING = frozenset((_EXPLAIN, _TRACE))
_AUTHORIZED: Object = {"stage": "gateway", "topic": "authorized"}
_OF_ACCESS = ("decision", "rbac", "authorized")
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
    """An explained write is a dry run. Any other request, or one with no object, stops here."""

    async def handle(request: Request) -> None:
        info = request.info
        ours = info.is_resource and (info.group, info.version) not in extensions.remote
        request.notes.findings.append(_AUTHORIZED)
        if not ours or info.long_running or info.verb not in _WRITES:
            return
        deleting = info.verb.startswith("delete")
        if not deleting and not await request.read_body():
            return
        if info.rest or not info.routable:
            raise no_such_path()
        asked = registry_request(request)
        asked.query, asked.accept = f"dryRun=All&{info.query}", JSON
        if not deleting:
            # A delete's body would replace the query, and so the dry run.
            asked.content_type = request.http.header(b"content-type")
            asked.body = await request.read_body()
        await context.call(WRITE, asked)
        return

    return only_if(_is_explained, handle, inner)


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
