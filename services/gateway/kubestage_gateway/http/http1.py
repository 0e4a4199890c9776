"""HTTP/1.1: one request at a time, and upgrades to any protocol."""

import asyncio

import zttp

from kubestage_gateway.http.exchange import (
    WITHOUT_BODY,
    Application,
    Connection,
    Exchange,
    Headers,
    fields_of,
)

_EVENTS_PER_TURN = 256
_MOST_UNPARSED = 128 << 10
_REFUSAL = (
    b"HTTP/1.1 %b\r\ncontent-type: text/plain; charset=utf-8\r\nconnection: close\r\n\r\n%b: %b"
)


def _refusal(error: Exception) -> bytes:
    status, why = b"400 Bad Request", str(error).encode()
    if b"size limit" in why:
        status = b"431 Request Header Fields Too Large"
        why = b"the limits are 100 fields, 16 KiB for a line and 64 KiB in all"
    return _REFUSAL % (status, status, why)


def _require_chunked(fields: Headers) -> None:
    """The parser would undo only the chunking, and hand on a body that is still encoded."""
    if [value.lower() for name, value in fields if name == b"transfer-encoding"] != [b"chunked"]:
        raise zttp.RemoteProtocolError("unsupported transfer encoding")


class Http1Connection(Connection):
    def __init__(
        self, transport: asyncio.Transport, application: Application, peers: set[Connection]
    ) -> None:
        super().__init__(transport, application, peers)
        self.parser = zttp.Connection(zttp.SERVER)
        self.tunnel = False
        self._current: Http1Exchange | None = None
        self._unparsed = 0
        """At most this much is in the parser, which would take any amount."""
        self._yielded = self._last_answered = False

    def retire(self) -> None:
        self.retiring = True

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._current, self.write_paused = None, False
        self.writable.fire()

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._last_answered:
            self.close()
        elif self._current is None:
            self._parse()

    def become_tunnel(self) -> None:
        self.tunnel = True
        self._set_backlogged(False)

    def data_received(self, data: bytes) -> None:
        if self.tunnel and self._current is not None:
            self._current.feed(data)
        else:
            self._parse(data)
            if self.write_paused:
                self.wait_for_client()

    def _parse(self, data: bytes = b"") -> None:
        if self.tunnel or self._last_answered or self.transport.is_closing():
            return
        try:
            if data:
                self._unparsed += len(data)
                self.parser.receive_data(data)
            if not self._yielded and not self._take_events():
                self._yielded = True
                self.loop.call_soon(self._parse_on)
        except zttp.RemoteProtocolError as error:
            if self._current is None or not self._current.code:
                self.transport.write(_refusal(error))
            for exchange in self.exchanges.values():
                exchange.abandon()
            self.close()
        # Reading goes on where it can, since that is how a client's leaving is noticed.
        self._set_backlogged(self._yielded or self._unparsed > _MOST_UNPARSED)

    def _parse_on(self) -> None:
        self._yielded = False
        self._parse()

    def _set_backlogged(self, backlogged: bool) -> None:
        if backlogged != self.backlogged:
            self.backlogged = backlogged
            self.pace_reading()

    def _take_events(self) -> bool:
        """False if there are more than one turn of the loop should take."""
        for _ in range(_EVENTS_PER_TURN):
            # The next request waits until this one is answered, and the answer is being read.
            if self.write_paused if self._current is None else self._current.body_ended:
                return True
            event = self.parser.next_event()
            if event is zttp.NEED_DATA or event is zttp.CONNECTION_CLOSED:
                self._unparsed = 0
                return True
            self._handle(event)
        return False

    def _handle(self, event: zttp.Event) -> None:
        if isinstance(event, zttp.Request):
            self._current = Http1Exchange(self, event)
            if b"transfer-encoding" in self._current.headers:
                _require_chunked(self._current.fields)
            self.run(0, self._current)
        elif self._current is not None and isinstance(event, zttp.Data):
            if event.data:
                self._unparsed -= len(event.data)
                self._current.feed(event.data)
        elif self._current is not None and isinstance(event, zttp.EndOfMessage):
            self._current.feed(b"")
            if self._current.finished:
                self._next_request()

    def _next_request(self) -> None:
        self._current = None
        self.parser.start_next_cycle()

    def reply_ended(self, exchange: "Http1Exchange") -> None:
        self.exchanges.clear()
        self.idle_since = self.loop.time()
        if self.tunnel or exchange.awaits_invitation or self.parser.should_close():
            # A transport that is closing holds its bytes where nothing can count or drop them.
            self._last_answered = True
            if not self.write_paused:
                self.close()
        elif exchange.body_ended:
            self._next_request()
            self._parse()


class Http1Exchange(Exchange):
    connection: Http1Connection

    def __init__(self, connection: Http1Connection, event: zttp.Request) -> None:
        fields = fields_of(event.headers)
        super().__init__(connection, event.method, event.target, fields, event.end_stream)
        self.awaits_invitation = event.expect_continue and not event.end_stream
        self._chunked = event.http_version != b"1.0"
        if b"upgrade" in self.headers:
            self.upgrade = connection.parser.upgrade() or b""

    @property
    def unsent(self) -> int:
        transport = self.connection.transport
        return 0 if transport.is_closing() else transport.get_write_buffer_size()

    async def drained(self) -> None:
        while self.connection.write_paused:
            await self.connection.writable.wait()

    def discard(self) -> None:
        self.abort()
        self.connection.transport.abort()

    def _invite_body(self) -> None:
        if self.awaits_invitation and not self.code:
            self.awaits_invitation = False
            self.connection.parser.send_informational(100)
            self._flush()

    def _head(self, headers: Headers, streaming: bool) -> None:
        connection = self.connection
        if self.code == 101 or (streaming and not self._chunked):
            self._open_tunnel(headers)
            return
        has_body = self.code not in WITHOUT_BODY and self.method != "HEAD"
        if streaming and has_body and all(name != b"content-length" for name, _ in headers):
            headers.append((b"transfer-encoding", b"chunked"))
        if connection.retiring or self.awaits_invitation:
            headers.append((b"connection", b"close"))
        connection.parser.send_response(self.code, headers)

    def _open_tunnel(self, headers: Headers) -> None:
        """Also serves HTTP/1.0, where a streamed body ends with the connection."""
        self.connection.become_tunnel()
        self.body_ended = False
        phrase = b"Switching Protocols" if self.code == 101 else b""
        lines = b"".join(b"%s: %s\r\n" % field for field in headers)
        self._data(b"HTTP/1.1 %d %s\r\n%s\r\n" % (self.code, phrase, lines))

    def _data(self, data: bytes) -> None:
        if not self.connection.tunnel:
            self.connection.parser.send_data(data)
        elif not self.connection.transport.is_closing():
            self.connection.transport.write(data)

    def _flush(self) -> None:
        data = self.connection.parser.data_to_send()
        if data and not self.connection.transport.is_closing():
            self.connection.transport.write(data)

    def _congested(self) -> bool:
        return self.connection.write_paused

    def _end(self) -> None:
        if not self.connection.tunnel:
            self.connection.parser.end_message()
            self._flush()
        self.connection.reply_ended(self)

    def _abort(self) -> None:
        self.connection.exchanges.clear()
        self.connection.transport.abort()
