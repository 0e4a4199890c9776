"""One grpcio connection, to a stage's replica or a member of etcd."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import grpc

from kubestage.rpc import wire
from kubestage.rpc.outcomes import Metadata
from kubestage.tasks import detach

Call = TypeVar("Call", bound=grpc.aio.Call)

_OPTIONS = (
    *wire.OPTIONS,
    # Unless its owner says otherwise, the streams are few and are read at once.
    ("grpc.http2.lookahead_bytes", 2 << 20),
    # Its owner decides what may be sent again, and where to.
    ("grpc.enable_retries", 0),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.use_local_subchannel_pool", 1),
    # HTTPS_PROXY is meant for webhooks and issuers.
    ("grpc.enable_http_proxy", 0),
)


class CallError(Exception):
    """The peer's own message, or what became of the connection."""

    def __init__(
        self,
        message: str,
        code: grpc.StatusCode = grpc.StatusCode.UNAVAILABLE,
        trailers: Metadata | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.trailers = trailers


class Channel:
    """Its owner replaces it once it is lost, and so takes up new certificates and addresses."""

    def __init__(
        self,
        target: str,
        tls: grpc.ChannelCredentials | None,
        name: str = "",
        *,
        overrides: Mapping[str, int] = {},
    ) -> None:
        """The server must prove `name`, or else the target's host. `overrides` are grpcio's."""
        named = {"grpc.ssl_target_name_override": name} if name else {}
        options: Any = tuple({**dict(_OPTIONS), **named, **overrides}.items())
        self.grpc = (
            grpc.aio.secure_channel(target, tls, options)
            if tls
            else grpc.aio.insecure_channel(target, options)
        )
        self.is_closed = False
        self._calls = 0
        self._is_retired = False

    @property
    def is_connected(self) -> bool:
        return not self.is_closed and self.grpc.get_state() is grpc.ChannelConnectivity.READY

    async def connect(self) -> bool:
        """Tries once. A paused server's kernel accepts connections, and that does not count."""
        states = grpc.ChannelConnectivity
        while (state := self.grpc.get_state(try_to_connect=True)) is not states.READY:
            if state is states.TRANSIENT_FAILURE:
                return False
            await self.grpc.wait_for_state_change(state)
        return True

    @contextmanager
    def holding(self, call: Call) -> Iterator[Call]:
        """Stays open for the call, and ends it on leaving. Its failure becomes a CallError."""
        self._calls += 1
        try:
            yield call
        except grpc.aio.AioRpcError as error:
            trailers: Any = error.trailing_metadata()
            raise CallError(error.details() or "it failed", error.code(), trailers) from None
        except asyncio.CancelledError:
            # grpcio raises the same for a call that was cancelled as for a task that was.
            if (task := asyncio.current_task()) is None or task.cancelling():
                raise
            raise CallError("the connection was lost") from None
        finally:
            call.cancel()
            self._calls -= 1
            if self._is_retired and not self._calls:
                self.close()

    def retire(self) -> None:
        """Closes it once its calls have ended."""
        self._is_retired = True
        if not self._calls:
            self.close()

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            detach(self.grpc.close())
