"""Three links of the chain: before authentication, just after it, and last."""

import asyncio
import time
from itertools import takewhile
from urllib.parse import quote

import orjson

from kubestage import codec
from kubestage.api.errors import ApiError, bad_request, no_such_path
from kubestage.api.objects import GroupVersionKind, Object
from kubestage.api.users import user_info
from kubestage.codec import JSON
from kubestage.contracts.proxy import LOCATE
from kubestage.contracts.registry import WRITE
from kubestage.explain import EXPLAIN_HEADER, MEDIA_TYPE
from kubestage.notes import Notes
from kubestage.pb.connect_pb2 import Connection
from kubestage.pb.timing_pb2 import Step
from kubestage.runtime import Context
from kubestage.telemetry import blame, timeline
from kubestage.telemetry.tracing import trace_id
from kubestage_gateway.explain.discretion import Discretion
from kubestage_gateway.extensions import Extensions
from kubestage_gateway.request import Handler, Request, only_if
from kubestage_gateway.requestinfo import STREAMING_SUBRESOURCES
from kubestage_gateway.routes.resources import registry_request

_EXPLAIN = EXPLAIN_HEADER.lower().encode()
_AUTHORIZED: Object = {"stage": "gateway", "topic": "authorized"}
_OF_ACCESS = ("decision", "rbac", "authorized")
_DELETE_OPTIONS = GroupVersionKind("meta.k8s.io", "v1", "DeleteOptions")
_WRITES = ("create", "update", "patch", "delete", "deletecollection")


def forced_trace(context: Context, inner: Handler) -> Handler:
    """Marks a request that asks to be explained. `filters.tracing` decides on its trace."""

    async def handle(request: Request) -> None:
        request.notes.explain = True
        return await inner(request)

    return only_if(lambda request: _EXPLAIN in request.http.headers, handle, inner)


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


def _time_spent(made: Notes, seconds: float) -> list[Object]:
    """Webhooks are summed, since the caller may have no right to their names."""
    root = Step(seconds=seconds)
    timeline.describe(made.steps, made.started, root)
    spent: dict[str, Object] = {}
    for cause, charge in blame.charges(root, "gateway").items():
        cause = "webhooks" if cause.startswith("webhook ") else cause
        row = spent.setdefault(cause, {"cause": cause, "seconds": 0.0, "queuedSeconds": 0.0})
        row["seconds"] += charge.seconds
        row["queuedSeconds"] += charge.queued
    return sorted(spent.values(), key=lambda row: -row["seconds"])


def explanation(context: Context, inner: Handler) -> Handler:
    """Answers with what the stages found, in place of the reply or the refusal."""

    async def handle(request: Request) -> None:
        caller, refusal = request.user, None
        request.notes.annotations["kubestage.io/explained"] = "true"
        try:
            await inner(request)
        except ApiError as error:
            refusal = error.status()
        seconds, request.notes.explain = time.perf_counter() - request.notes.started, False
        spent = _time_spent(request.notes, seconds)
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
            "time": spent,
            "traceID": trace_id(),
        }
        return request.reply(200, MEDIA_TYPE, orjson.dumps(answer))

    return only_if(_is_explained, handle, inner)
