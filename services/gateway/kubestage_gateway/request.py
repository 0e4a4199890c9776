"""A request on its way through the chain: who asks, and for what."""

import time
from collections.abc import Awaitable, Callable

from kubestage.api.errors import ApiError
from kubestage.notes import Notes
from kubestage.pb.authz_pb2 import Access
from kubestage.pb.user_pb2 import User
from kubestage.telemetry.tracing import note_past
from kubestage_gateway.http.exchange import Exchange
from kubestage_gateway.requestinfo import request_info
from kubestage_gateway.responder import GZIP_FROM, MEDIA_TYPES, NO_SNIFF, Observer, Responder

__all__ = [
    "GZIP_FROM",
    "MEDIA_TYPES",
    "NO_SNIFF",
    "Handler",
    "Link",
    "Observer",
    "Request",
    "only_if",
]

Handler = Callable[["Request"], Awaitable[None]]
Link = Callable[[Handler], Handler]


class Request(Responder):
    user = User()
    """Whom the request acts as."""
    audit_id = ""
    body: bytes | None = None
    failure: ApiError | None = None
    created = ""
    """The name of the object that it made."""
    impersonation: tuple[str, str, bool] | None = None
    """Who asked to be whom, and whether that was allowed."""
    is_reported: bool | None = None
    """Once it is known to have failed or been slow: whether the rate allows a report."""
    late_trace_id = ""
    """Of the trace that will be made for it afterwards."""

    def __init__(self, http: Exchange, notes: Notes) -> None:
        self.received = time.time()
        super().__init__(http, notes, request_info(http.method, http.target))

    def access(self) -> Access:
        info = self.info
        if not info.is_resource:
            return Access(user=self.user, verb=info.verb, path=info.path)
        return Access(
            user=self.user,
            verb=info.verb,
            is_resource=True,
            group=info.group,
            version=info.version,
            resource=info.resource,
            subresource=info.subresource,
            namespace=info.namespace,
            name=info.name,
            path=info.path,
            label_selector=info.label_selector,
            field_selector=info.field_selector,
        )

    async def read_body(self) -> bytes:
        if self.body is None:
            started = time.perf_counter()
            try:
                self.body = await self.http.read_all()
            finally:
                note_past("reading the body", started, "client")
            self.observer.request_body(self.body, self.http.header(b"content-type"))
        return self.body


def only_if(applies: Callable[[Request], object], handle: Handler, otherwise: Handler) -> Handler:
    """For a link that few requests need. The rest pass it without a coroutine to resume."""
    return lambda request: (handle if applies(request) else otherwise)(request)
