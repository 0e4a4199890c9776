"""The link of the chain at which a request waits until its client has room for it."""

from kubestage.api.errors import too_many_requests
from kubestage.runtime import Context
from kubestage_gateway.http.exchange import MAX_BODY, Exchange
from kubestage_gateway.request import Handler, Request
from kubestage_gateway.room.holding import Download, Room, Upload
from kubestage_gateway.room.ledger import Limits

SMALL = 16 << 10
"""A body or a reply up to this size never waits."""
# A list is streamed, so it holds no more than this however long it is.
_UNKNOWN_REPLY = 1 << 20
_FIRST_EVENTS = 256 << 10
_REMEMBERED_REPLIES = 10_000
# Each has sent the start of its body already.
_WAITING_UPLOADS = 128


def _body_size(http: Exchange) -> int:
    if http.body_ended:
        return http.unread
    declared = http.headers.get(b"content-length", b"")
    size = int(declared[:20]) if declared.isdigit() else MAX_BODY
    # A larger one is refused unread, or streamed to an extension server.
    return size if size <= MAX_BODY else 0


def making_room(context: Context, inner: Handler) -> Handler:
    room = Room(Limits())
    context.background("measuring slow clients", room.keep_sweeping)
    sizes: dict[int, int] = {}

    async def with_body(request: Request, size: int) -> None:
        if room.bodies.waiting_of(request.user.name) >= _WAITING_UPLOADS:
            raise too_many_requests("too many of this user's uploads are waiting for room")
        upload = Upload(room.bodies, request.http, request.user.name)
        try:
            await upload.reserve(size)
            await inner(request)
        finally:
            upload.release()

    async def handle(request: Request) -> None:
        http, info = request.http, request.info
        user = http.connection.user = request.user.name
        download = request.download = Download(room, http, user, info.long_running)
        if info.long_running:
            if info.verb == "watch":
                await download.reserve(_FIRST_EVENTS)
            return await inner(request)
        key = hash((http.target, http.headers.get(b"accept")))
        is_read = info.is_resource and http.method == "GET"
        if (expected := sizes.get(key, _UNKNOWN_REPLY if is_read else 0)) > SMALL:
            await download.reserve(expected)
        size = _body_size(http)
        await (with_body(request, size) if size > SMALL else inner(request))
        if is_read or expected or request.size > SMALL:
            if len(sizes) >= _REMEMBERED_REPLIES:
                sizes.clear()
            is_whole = bool(request.whole_reply[0])
            sizes[key] = request.size if is_whole else min(request.size, _UNKNOWN_REPLY)
        return None

    return handle
