"""Asks the authn stage who is calling, then removes the credentials from the request."""

from collections.abc import Iterable, Set
from functools import partial
from time import perf_counter

from kubestage.api.errors import ApiError
from kubestage.api.users import is_authenticated
from kubestage.contracts.authn import AUTHENTICATE
from kubestage.pb.authn_pb2 import Credentials
from kubestage.runtime import Context
from kubestage_gateway import metrics
from kubestage_gateway.filters.tracing import CONTEXT_HEADERS, AskingRequest
from kubestage_gateway.http.exchange import Exchange
from kubestage_gateway.request import Handler, Link, Request

_SUBPROTOCOLS = b"sec-websocket-protocol"
_TOKEN_SUBPROTOCOL = b"base64url.bearer.authorization.k8s.io."
# A front proxy's headers may have any name, so all but these are shown to authn.
_NEVER_CREDENTIALS = frozenset(
    b"accept accept-encoding audit-id content-length content-type host if-none-match "
    b"kubectl-command kubectl-session traceparent tracestate user-agent".split()
)


def authentication(context: Context, audited: Link, inner: Handler) -> Handler:
    """`audited` goes around what follows, which for a stranger is only the refusal."""
    inner = audited(inner)

    async def handle(request: Request) -> None:
        http, started = request.http, perf_counter()
        credentials = Credentials(certificates=http.connection.certificates, path=request.info.path)
        for name, value in http.fields:
            if name not in _NEVER_CREDENTIALS:
                credentials.headers.add(name=name.decode(), value=value.decode(errors="replace"))
        try:
            if isinstance(request, AskingRequest):
                identity = await request.identify(context, credentials)
            else:
                identity = await context.call(AUTHENTICATE, credentials)
        except ApiError as error:
            metrics.record_attempt("authentication", "error", started)
            return await audited(partial(_refuse, error))(request)
        request.user = identity.user
        metrics.record_attempt("authentication", "success", started)
        metrics.record_user(identity.user.name)
        if credentials.headers:
            _remove_credentials(http, identity.identity_headers)
        if not (CONTEXT_HEADERS.isdisjoint(http.headers) or is_authenticated(request.user)):
            # An extension server or a kubelet would believe them, since they come from here.
            _remove(http, CONTEXT_HEADERS)
        return await inner(request)

    return handle


async def _refuse(error: ApiError, request: Request) -> None:
    raise error


def _remove(http: Exchange, names: Set[bytes]) -> None:
    http.fields = [field for field in http.fields if field[0] not in names]
    for name in names:
        http.headers.pop(name, None)


def _remove_credentials(http: Exchange, identity_headers: Iterable[str]) -> None:
    names = {b"authorization", *(name.lower().encode() for name in identity_headers)}
    offered = []
    if _SUBPROTOCOLS in http.headers:
        names.add(_SUBPROTOCOLS)
        lists = (value for name, value in http.fields if name == _SUBPROTOCOLS)
        offered = [each.strip() for value in lists for each in value.split(b",")]
    _remove(http, names)
    if kept := b", ".join(each for each in offered if not each.startswith(_TOKEN_SUBPROTOCOL)):
        http.fields.append((_SUBPROTOCOLS, kept))
        http.headers[_SUBPROTOCOLS] = kept
