"""Asks the authz stage whether the request may go on."""

from html import escape
from time import perf_counter

from kubestage.api.errors import ApiError, forbidden, internal
from kubestage.api.objects import GroupResource
from kubestage.contracts.authz import AUTHORIZE
from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage.runtime import Context
from kubestage_gateway import metrics
from kubestage_gateway.request import NO_SNIFF, Handler, Request

_DECISION = "authorization.k8s.io/decision"
_REASON = "authorization.k8s.io/reason"
_RESULTS = {Verdict.ALLOW: "allowed", Verdict.DENY: "denied"}


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def refusal(access: Access, reason: str) -> ApiError:
    why = f"User {_quoted(access.user.name)} cannot {access.verb} "
    if access.is_resource:
        resource = f"{access.resource}/{access.subresource}".removesuffix("/")
        where = f"in the namespace {_quoted(access.namespace)}"
        why += f"resource {_quoted(resource)} in API group {_quoted(access.group)} "
        why += where if access.namespace else "at the cluster scope"
    else:
        why += f"path {_quoted(access.path)}"
    why = escape(why, quote=False) + (f": {reason}" if reason else "")
    return forbidden(GroupResource(access.group, access.resource), access.name, why)


def authorization(context: Context, inner: Handler) -> Handler:
    async def handle(request: Request) -> None:
        access, started, result = request.access(), perf_counter(), "error"
        try:
            verdict = await context.call(AUTHORIZE, access)
            if verdict.decision == Verdict.ALLOW or not verdict.error:
                result = _RESULTS.get(verdict.decision, "no-opinion")
        finally:
            metrics.record_attempt("authorization", result, started)
        annotations = request.notes.annotations
        if verdict.decision == Verdict.ALLOW:
            annotations[_DECISION], annotations[_REASON] = "allow", verdict.reason
            return await inner(request)
        request.reply_headers.append(NO_SNIFF)
        if verdict.error:
            annotations[_REASON] = "internal error"
            raise internal(verdict.error)
        annotations[_DECISION], annotations[_REASON] = "forbid", verdict.reason
        raise refusal(access, verdict.reason)

    return handle
