"""Only an authenticated caller may have a request traced, or choose its trace's ID."""

from contextlib import suppress

from kubestage.api.errors import ApiError
from kubestage.api.users import is_authenticated
from kubestage.contracts.authn import AUTHENTICATE
from kubestage.contracts.authz import AUTHORIZE
from kubestage.explain import TRACE_HEADER
from kubestage.notes import Notes
from kubestage.pb.authn_pb2 import Credentials, Identity
from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage.pb.user_pb2 import User
from kubestage.runtime import Context
from kubestage.telemetry.tracing import Span, Tracing, trace_id
from kubestage_gateway.http.exchange import Exchange
from kubestage_gateway.request import Request

CONTEXT_HEADERS = frozenset((b"traceparent", b"tracestate", b"baggage"))
_FORCE = TRACE_HEADER.lower().encode()


def asks_for_trace(http: Exchange) -> bool:
    return b"traceparent" in http.headers or _FORCE in http.headers


def announce_trace(request: Request) -> None:
    request.reply_headers.append((b"x-trace-id", trace_id().encode()))


class AskingRequest(Request):
    """One with a wish about its trace. Its span is empty until its caller is known."""

    def __init__(self, http: Exchange, notes: Notes) -> None:
        super().__init__(http, notes)
        self.span = Span(None)
        self._forcing = http.headers.pop(_FORCE, None) is not None

    async def identify(self, context: Context, credentials: Credentials) -> Identity:
        """Authenticates, and starts the trace that this caller may have. Raises ApiError."""
        explaining, self.notes.explain = self.notes.explain, False
        try:
            identity = await context.call(AUTHENTICATE, credentials)
            await self._start_for(context, identity.user)
        except BaseException:
            self._start(context.tracing)
            raise
        finally:
            self.notes.explain = explaining
        # A trace, or an explanation, must hold authn's part too.
        return (
            await context.call(AUTHENTICATE, credentials) if self.span or explaining else identity
        )

    async def _start_for(self, context: Context, user: User) -> None:
        if not is_authenticated(user):
            return self._start(context.tracing)
        parent = self.http.header(b"traceparent"), self.http.header(b"tracestate")
        self._start(context.tracing, *parent)
        if self._forcing and not self.span:
            with suppress(ApiError):
                access = Access(user=user, verb="get", path="/debug/trace")
                if (await context.call(AUTHORIZE, access)).decision == Verdict.ALLOW:
                    self._start(context.tracing, *parent, force=True)
        return None

    def _start(self, tracing: Tracing, *parent: str, force: bool = False) -> None:
        since = int(self.received * 1e9)
        if started := tracing.request(self.http.method, *parent, force=force, start_ns=since):
            self.span.become(started)
            announce_trace(self)
