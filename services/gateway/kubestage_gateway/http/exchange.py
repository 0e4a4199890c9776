"""One request and its reply, whichever version of HTTP carries them."""

import asyncio
import contextvars
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from email.utils import formatdate
from functools import lru_cache
from typing import Any, cast

from kubestage.api.errors import ApiError, too_large
from kubestage.tasks import Signal
from kubestage_gateway.requestinfo import request_info

Headers = list[tuple[bytes, bytes]]
Application = Callable[["Exchange"], Coroutine[Any, Any, None]]

MAX_BODY = 3 << 20
IDLE_SECONDS = 90.0
# Of a body that nobody has asked for yet. No HTTP/2 stream's window is larger.
_MOST_UNREAD = 256 << 10
_PIECE = 128 << 10
WITHOUT_BODY = (204, 304)


@lru_cache(maxsize=1)
def _date_header(second: int) -> tuple[bytes, bytes]:
    return b"date", formatdate(second, usegmt=True).encode()


async def _refuse(exchange: "Exchange", why: str) -> None:
    headers = [(b"content-type", b"text/plain; charset=utf-8")]
    exchange.respond(400, headers, f"400 Bad Request: {why}".encode())


class Connection(asyncio.Protocol, ABC):
    def __init__(
        self, transport: asyncio.Transport, application: Application, peers: set["Connection"]
    ) -> None:
        self.transport = transport
        self.loop = asyncio.get_running_loop()
        self.exchanges: dict[int, Exchange] = {}
        self.retiring = False
        self.write_paused = False
        self.backlogged = False
        """It has input that it has read and not yet parsed."""
        self.user = ""
        """Who made its latest request."""
        self.writable = Signal()
        self.peer_ip: str = (transport.get_extra_info("peername") or ("",))[0]
        self.certificates: list[bytes] = []
        """The client's chain as DER, leaf first. Nobody has checked who signed it."""
        self.idle_since = self.loop.time()
        self._application = application
        self._peers = peers
        self._read_paused = self._ahead = False
        peers.add(self)

    @abstractmethod
    def retire(self) -> None:
        """Asks the client to take its next requests to a new connection."""

    def close(self) -> None:
        self.transport.close()

    def run(self, stream_id: int, exchange: "Exchange") -> None:
        self.exchanges[stream_id] = exchange
        target = exchange.target
        doubtful = "%" in target or not target.startswith("/")
        problem = doubtful and request_info(exchange.method, target).problem
        work = _refuse(exchange, problem) if problem else self._application(exchange)
        exchange.task = self.loop.create_task(work, context=contextvars.Context())

    def pace_reading(self) -> None:
        """Stops reading while what has been read is not being used."""
        unused = (each.unread > _MOST_UNREAD for each in self.exchanges.values())
        full = self._ahead or self.backlogged or any(unused)
        if full != self._read_paused and not self.transport.is_closing():
            self._read_paused = full
            (self.transport.pause_reading if full else self.transport.resume_reading)()

    def wait_for_client(self) -> None:
        """Stops listening to a client that goes on asking while it reads no answers."""
        self._ahead = True
        self.pace_reading()

    def pause_writing(self) -> None:
        self.write_paused = True

    def resume_writing(self) -> None:
        self.write_paused = False
        self.writable.fire()
        if self._ahead:
            self._ahead = False
            self.pace_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._peers.discard(self)
        for exchange in self.exchanges.values():
            exchange.abandon()
        self.exchanges.clear()


class Exchange(ABC):
    """Its task is cancelled when the client goes away."""

    task: asyncio.Task[None]
    upgrade = b""
    """The protocol that the client asks to switch to."""
    code = 0
    """The reply's status, once it has begun."""
    sent = 0
    finished = False
    unread = 0
    received = 0
    """Of the request's body."""
    blocked_bytes = 0
    """The size of what is being sent, while `send` waits for the client."""
    copies = True
    """The connection keeps a copy of what it is given, and not the same bytes."""
    _read_failure: ApiError | None = None
    _arrival: asyncio.Future[None] | None = None

    def __init__(
        self, connection: Connection, method: bytes, target: bytes, fields: Headers, ended: bool
    ) -> None:
        self.connection = connection
        self.method = method.decode("latin-1")
        self.target = target.decode("latin-1")
        self.fields = fields
        """The request's headers in order, with names in lower case."""
        self.headers = dict(reversed(fields))
        self.body_ended = ended
        self._body = bytearray()

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode(errors="replace")

    def feed(self, data: bytes) -> None:
        """Takes more of the request's body, or its end if `data` is empty."""
        if not data:
            self.body_ended = True
        elif not self.finished:
            self._body += data
            self.unread += len(data)
            self.received += len(data)
            if self.unread > _MOST_UNREAD:
                self.connection.pace_reading()
        self._wake_reader()

    @property
    def awaits_body(self) -> bool:
        return self._arrival is not None and not self._arrival.done()

    def _wake_reader(self) -> None:
        if self._arrival is not None and not self._arrival.done():
            self._arrival.set_result(None)

    def stop_reading(self, error: ApiError) -> None:
        """Whoever waits for more of the body gets this."""
        self._read_failure = error
        self._wake_reader()

    async def read(self) -> bytes:
        """The next part of the body, or nothing at its end."""
        while not self._body and not self.body_ended:
            if self._read_failure is not None:
                raise self._read_failure
            self._invite_body()
            self._arrival = self.connection.loop.create_future()
            await self._arrival
        data = bytes(self._body)
        self._drop_unread()
        return data

    async def read_all(self) -> bytes:
        declared = self.headers.get(b"content-length", b"")
        body = bytearray()
        if not (declared.isdigit() and int(declared[:20]) > MAX_BODY):
            while len(body) <= MAX_BODY:
                if not (part := await self.read()):
                    return bytes(body)
                body += part
        raise too_large(f"limit is {MAX_BODY}")

    def _drop_unread(self) -> None:
        was_full, self.unread = self.unread > _MOST_UNREAD, 0
        self._body.clear()
        if was_full:
            self.connection.pace_reading()

    def respond(self, code: int, headers: Headers, body: bytes = b"") -> None:
        """Sends a whole reply in one write."""
        if self.finished:
            return
        if code not in WITHOUT_BODY:
            headers.append((b"content-length", b"%d" % len(body)))
        headers.append(_date_header(int(time.time())))
        self.code = code
        self._head(headers, streaming=False)
        if body and self.method != "HEAD":
            self.sent = len(body)
            if self.copies and len(body) > _PIECE:
                # One write would pass the TLS layer whole, to where `unsent` cannot count it.
                for start in range(0, len(body), _PIECE):
                    self._data(body[start : start + _PIECE])
                    self._flush()
            else:
                self._data(body)
        self.end()

    def start(self, code: int, headers: Headers) -> None:
        """Begins a reply that `send` continues and `end` completes. 101 opens a raw tunnel."""
        if not self.finished:
            self.code = code
            self._head([*headers, _date_header(int(time.time()))], streaming=True)
            self._flush()

    async def send(self, data: bytes) -> None:
        """Waits while the client is slow."""
        if self.method == "HEAD":
            return
        step, end = _PIECE if self.copies else len(data), 0
        try:
            while end < len(data) and not self.finished:
                end += step
                self._write(data[end - step : end])
                self.blocked_bytes = len(data)
                if self._congested():
                    await self.drained()
        finally:
            self.blocked_bytes = 0
            # A watch that ends here must not end in the middle of an event.
            if end < len(data) and not self.finished:
                self._write(data[end:])

    def _write(self, data: bytes) -> None:
        self.sent += len(data)
        self._data(data)
        self._flush()

    def offer(self, data: bytes) -> bool:
        """Sends it unless that would mean waiting."""
        if self.finished or self._congested():
            return False
        self._write(data)
        return True

    def end(self) -> None:
        if not self.finished:
            self.finished = True
            self._drop_unread()
            self._end()

    def abort(self) -> None:
        """Breaks off, so that the client cannot take a part of a reply for the whole."""
        if not self.finished:
            self.finished = True
            self._drop_unread()
            self._abort()

    def abandon(self) -> None:
        if not self.finished:
            self.finished = True
            self.task.cancel()

    @property
    @abstractmethod
    def unsent(self) -> int:
        """The bytes of this reply that the connection still holds."""

    @abstractmethod
    async def drained(self) -> None:
        """Waits until it holds none, or the client has gone."""

    @abstractmethod
    def discard(self) -> None:
        """Breaks the reply off and frees what is unsent, even after its end."""

    @abstractmethod
    def _invite_body(self) -> None: ...

    @abstractmethod
    def _head(self, headers: Headers, streaming: bool) -> None: ...

    @abstractmethod
    def _data(self, data: bytes) -> None: ...

    @abstractmethod
    def _flush(self) -> None: ...

    @abstractmethod
    def _congested(self) -> bool: ...

    @abstractmethod
    def _end(self) -> None: ...

    @abstractmethod
    def _abort(self) -> None: ...


def fields_of(headers: Any) -> Headers:
    listed = headers if isinstance(headers, list) else headers.to_list(lowercase_names=True)
    return cast(Headers, listed)
