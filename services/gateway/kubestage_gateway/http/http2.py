"""HTTP/2: many requests at once, whose frames leave in one TLS write per turn of the loop."""

import asyncio

import zttp

from kubestage_gateway.http.exchange import Application, Connection, Exchange, Headers, fields_of

_ANY_STREAM = 2**31 - 1
_INTERNAL_ERROR = 2
_BACKLOG = 256 << 10


class Http2Connection(Connection):
    def __init__(
        self, transport: asyncio.Transport, application: Application, peers: set[Connection]
    ) -> None:
        super().__init__(transport, application, peers)
        self.framer = zttp.Connection(zttp.SERVER, protocol=zttp.HTTP2)
        self.unflushed = 0
        self._flush_due = False
        self.framer.initiate_connection()
        self.flush()

    def retire(self) -> None:
        # Naming no last stream lets requests that are already on their way be served.
        if not self.retiring:
            self.retiring = True
            self.framer.close(0, _ANY_STREAM)
            self.flush()

    def close(self) -> None:
        self.framer.close()
        self.flush()
        super().close()

    def data_received(self, data: bytes) -> None:
        try:
            self.framer.receive_data(data)
            while (event := self.framer.next_event()) is not zttp.NEED_DATA:
                self._handle(event)
        except zttp.RemoteProtocolError:
            self.flush()
            self.transport.close()
        else:
            self.flush_soon()
            if self.write_paused:
                self.wait_for_client()

    def _handle(self, event: zttp.Event) -> None:
        if isinstance(event, zttp.Request):
            self.run(event.stream_id, Http2Exchange(self, event))
        elif isinstance(event, zttp.Data):
            if event.data and (exchange := self.exchanges.get(event.stream_id)):
                exchange.feed(event.data)
        elif isinstance(event, zttp.EndOfMessage):
            if exchange := self.exchanges.get(event.stream_id):
                exchange.feed(b"")
        elif isinstance(event, zttp.RstStream):
            if exchange := self.exchanges.get(event.stream_id):
                exchange.abandon()
                self.forget(event.stream_id)
                self.pace_reading()
        else:
            # New credit or settings may have released bytes that were parked.
            self.idle_since = self.loop.time()
            self.writable.fire()

    def forget(self, stream_id: int) -> None:
        self.exchanges.pop(stream_id, None)
        self.idle_since = self.loop.time()

    def flush_soon(self) -> None:
        if self.unflushed > _BACKLOG:
            self.flush()
        elif not self._flush_due:
            self._flush_due = True
            self.loop.call_soon(self.flush)

    def flush(self) -> None:
        self._flush_due, self.unflushed = False, 0
        if (data := self.framer.data_to_send()) and not self.transport.is_closing():
            self.transport.write(data)


class Http2Exchange(Exchange):
    connection: Http2Connection

    def __init__(self, connection: Http2Connection, event: zttp.Request) -> None:
        fields = fields_of(event.headers)
        super().__init__(connection, event.method, event.target, fields, event.end_stream)
        self._stream = connection.framer.stream(event.stream_id)

    def _invite_body(self) -> None:
        if self.headers.pop(b"expect", b"").lower() == b"100-continue" and not self.code:
            self._stream.send_informational(100)
            self._flush()

    def _head(self, headers: Headers, streaming: bool) -> None:
        self._stream.send_response(self.code, headers)

    def _data(self, data: bytes) -> None:
        self.connection.unflushed += len(data)
        self._stream.send_data(data)

    def _flush(self) -> None:
        self.connection.flush_soon()

    def _congested(self) -> bool:
        return self.connection.write_paused or (self._stream.pending_bytes or 0) > _BACKLOG

    def _end(self) -> None:
        self._stream.end_message()
        self._leave()

    def _abort(self) -> None:
        self._stream.reset(_INTERNAL_ERROR)
        self._leave()

    def _leave(self) -> None:
        self.connection.forget(self._stream.stream_id)
        self.connection.flush_soon()
