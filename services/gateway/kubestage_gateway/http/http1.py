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

_BAD_REQUEST = (
    b"HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain; charset=utf-8\r\n"
    b"connection: close\r\n\r\n400 Bad Request: malformed HTTP, or headers that are too large"
)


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

    def retire(self) -> None:
        self.retiring = True

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._current = None

    def data_received(self, data: bytes) -> None:
        if self.tunnel and self._current is not None:
            self._current.feed(data)
        else:
            self._parse(data)
            if self.write_paused:
                self.wait_for_client()

    def _parse(self, data: bytes = b"") -> None:
        try:
            event = self.parser.receive_event(data) if data else self.parser.next_event()
            while event is not zttp.NEED_DATA and event is not zttp.CONNECTION_CLOSED:
                self._handle(event)
                event = self.parser.next_event()
        except zttp.RemoteProtocolError:
            if self._current is None or not self._current.code:
                self.transport.write(_BAD_REQUEST)
            for exchange in self.exchanges.values():
                exchange.abandon()
            self.close()

    def _handle(self, event: zttp.Event) -> None:
        if isinstance(event, zttp.Request):
            self._current = Http1Exchange(self, event)
            if b"transfer-encoding" in self._current.headers:
                _require_chunked(self._current.fields)
            self.run(0, self._current)
        elif self._current is not None and isinstance(event, zttp.Data):
            if event.data:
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
        self.connection.tunnel, self.body_ended = True, False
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
