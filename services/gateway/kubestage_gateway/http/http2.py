"""HTTP/2: many requests at once on one connection."""

import asyncio

from kubestage.http2 import Code, Fields, Limits, RequestHead, Session, Stream, request_head
from kubestage.http2.compression import encode
from kubestage.http2.frames import LARGEST
from kubestage_gateway.http.exchange import IDLE_SECONDS, Application, Connection, Exchange, Headers

_WINDOW = 256 << 10
_CONTINUE = encode([(b":status", b"100")])


class _Serving(Session):
    def __init__(self, connection: "Http2Connection", streams: int) -> None:
        super().__init__(connection.transport, Limits(_WINDOW, streams))
        self._connection = connection

    def opened(self, stream: Stream, fields: Fields) -> None:
        head = request_head(fields)
        if head is None or (head.length and stream.peer_ended):
            stream.reset(Code.PROTOCOL_ERROR)
        else:
            stream.receiver = exchange = Http2Exchange(self._connection, stream, head)
            self._connection.run(stream.id, exchange)

    def detach(self) -> None:
        """Breaks the cycles that would keep a closed connection's buffers in memory."""
        self.abandon()
        del self._connection

    def changed(self) -> None:
        self._connection.idle_since = self._connection.loop.time()

    def told_to_leave(self, last_stream: int) -> None:
        """The client closes the connection once it has its replies."""


class Http2Connection(Connection):
    def __init__(
        self,
        transport: asyncio.Transport,
        application: Application,
        peers: set[Connection],
        streams: int,
    ) -> None:
        super().__init__(transport, application, peers)
        self._session = _Serving(self, streams)
        self._retires_after_reply = False

    def retire_after_reply(self) -> None:
        """Clients built on Python's h2 fail a request whose reply comes after a GOAWAY."""
        self._retires_after_reply = True

    def retire(self) -> None:
        # Naming no last stream lets requests that are already on their way be served.
        if not self.retiring:
            self.retiring = True
            self._session.say_goodbye(LARGEST)

    def close(self) -> None:
        """Replies that are whole but still leaving get the time that an idle client gets."""
        if self._session.blocked and self.loop.time() - self.idle_since < IDLE_SECONDS:
            self.retire()
        else:
            self._session.close()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._session.detach()

    def data_received(self, data: bytes) -> None:
        self._session.receive(data)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._session.pause_writing()

    def resume_writing(self) -> None:
        super().resume_writing()
        self.idle_since = self.loop.time()
        self._session.resume_writing()

    def forget(self, stream_id: int) -> None:
        self.exchanges.pop(stream_id, None)
        self.idle_since = self.loop.time()
        if self._retires_after_reply:
            self.retire()


class Http2Exchange(Exchange):
    connection: Http2Connection
    copies = False
    _whole = False

    def __init__(self, connection: Http2Connection, stream: Stream, head: RequestHead) -> None:
        super().__init__(connection, head.method, head.target, head.fields, stream.peer_ended)
        self._stream = stream
        self._to_come = head.length
        stream.on_drained = connection.writable.fire

    @property
    def unsent(self) -> int:
        return self._stream.parked_bytes

    async def drained(self) -> None:
        while self._stream.parked_bytes:
            await self.connection.writable.wait()

    def discard(self) -> None:
        self.abort()
        self._stream.reset(Code.INTERNAL_ERROR)

    def fields_received(self, fields: Fields) -> None:
        """No API reads trailers."""

    def data_received(self, data: bytes) -> None:
        if self._to_come is not None:
            self._to_come -= len(data)
            if self._to_come < 0:
                return self._stream.fail(Code.PROTOCOL_ERROR)
        return self._stream.consumed(len(data)) if self.finished else self.feed(data)

    def end_received(self) -> None:
        if self._to_come:
            self._stream.fail(Code.PROTOCOL_ERROR)
        else:
            self.feed(b"")

    def reset_received(self, code: int) -> None:
        self.abandon()
        self.connection.forget(self._stream.id)

    def _drop_unread(self) -> None:
        if self.unread:
            self._stream.consumed(self.unread)
            super()._drop_unread()

    def _invite_body(self) -> None:
        if self.headers.pop(b"expect", b"").lower() == b"100-continue" and not self.code:
            self._stream.send_head(_CONTINUE)

    def _head(self, headers: Headers, streaming: bool) -> None:
        self._whole = not streaming
        self._stream.send_head(encode([(b":status", b"%d" % self.code), *headers]))

    def _data(self, data: bytes) -> None:
        self._stream.send(data, self._whole)

    def _flush(self) -> None:
        """The session does, at the end of this turn of the loop."""

    def _congested(self) -> bool:
        return self._stream.parked_bytes > 0

    def _end(self) -> None:
        self._stream.send(b"", last=True)
        self.connection.forget(self._stream.id)

    def _abort(self) -> None:
        self._stream.reset(Code.INTERNAL_ERROR)
        self.connection.forget(self._stream.id)
