"""NATS, which makes watch events fast. Nothing relies on it to deliver, so nothing here raises."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from kubestage.flags.common import STAGE_CERT_DIR
from kubestage.flags.shared import NATS_SERVERS, NATS_TLS
from kubestage.rpc.credentials import Credentials
from kubestage.runtime import Context
from kubestage.tasks import detach

if TYPE_CHECKING:
    from nats.aio.msg import Msg
    from nats.aio.subscription import Subscription

log = logging.getLogger(__name__)

Receiver = Callable[[bytes], None]

# A message that would pass these is dropped, and its receivers see a gap.
_MOST_UNSENT_BYTES = 16 << 20
_MOST_UNREAD_BYTES = 16 << 20


ROLLOUTS = "kubestage.rollouts"


def changes(collection: str) -> str:
    # A folder's name is a DNS name and a plural, in which there is no underscore or wildcard.
    return "kubestage.changes." + collection.replace(".", "_").replace("/", ".")


def heartbeats(store: str) -> str:
    return f"kubestage.heartbeats.{store}"


def write_traces(store: str) -> str:
    return f"kubestage.traces.{store}"


def of_store(subject: str, identity: str) -> str:
    """The subject as it is used: clusters that share a NATS have none in common."""
    return f"{subject}.{identity}"


class Bus:
    def __init__(self, context: Context) -> None:
        # Slow to import, and an embedded server has no use for it.
        from nats.aio.client import Client
        from nats.errors import Error

        self._context = context
        self._new_client, self._error = Client, Error
        self._client = self._new_client()
        self._receivers: dict[str, Receiver] = {}
        self._subscriptions: dict[str, Subscription] = {}
        self._subscribing = asyncio.Lock()
        self._complaint = ""

    async def publish(self, subject: str, payload: bytes) -> None:
        """Never waits for the server."""
        if self._client.is_connected and self._client.pending_data_size < _MOST_UNSENT_BYTES:
            with suppress(self._error):
                await self._client.publish(subject, payload)

    def subscribe(self, subject: str, receiver: Receiver) -> None:
        self._receivers[subject] = receiver
        detach(self._update_subscriptions())

    def unsubscribe(self, subject: str) -> None:
        del self._receivers[subject]
        detach(self._update_subscriptions())

    async def _update_subscriptions(self) -> None:
        async with self._subscribing:
            with suppress(self._error):
                for subject in self._subscriptions.keys() - self._receivers.keys():
                    await self._subscriptions.pop(subject).unsubscribe()
                if self._client.is_connected:
                    for subject in self._receivers.keys() - self._subscriptions.keys():
                        self._subscriptions[subject] = await self._client.subscribe(
                            subject, cb=self._receive, pending_bytes_limit=_MOST_UNREAD_BYTES
                        )

    async def _receive(self, message: "Msg") -> None:
        if receiver := self._receivers.get(message.subject):
            try:
                receiver(message.data)
            except Exception:
                log.exception("a message from NATS was dropped", extra={"subject": message.subject})

    async def _complain(self, error: Exception) -> None:
        if (complaint := type(error).__name__) != self._complaint:
            self._complaint = complaint
            log.warning("NATS: %s %s", complaint, error)

    async def stay_connected(self) -> None:
        """Each connection is new, so that it shows the current certificate."""
        settings = self._context.settings
        while True:
            tls = Credentials(Path(settings[STAGE_CERT_DIR])) if settings[NATS_TLS] else None
            self._client, self._subscriptions = self._new_client(), {}
            try:
                await self._client.connect(
                    list(settings[NATS_SERVERS]),
                    name=self._context.stage,
                    tls=tls.tls_context() if tls else None,
                    error_cb=self._complain,
                    allow_reconnect=False,
                    max_reconnect_attempts=1,
                    reconnect_time_wait=0,
                    ping_interval=2,
                    # Past either limit nats-py waits for the server, and `flush_timeout` does not
                    # end the wait. So it gets none, and `publish` keeps our own.
                    pending_size=0,
                    flusher_queue_size=0,
                )
                self._complaint = ""
                await self._update_subscriptions()
                while self._client.is_connected:
                    await asyncio.sleep(0.2)
            except (self._error, OSError) as error:
                log.debug("NATS is not there: %s", error)
            finally:
                await self._close()
            await asyncio.sleep(0.3)

    async def _close(self) -> None:
        with suppress(Exception):
            await asyncio.wait_for(self._client.close(), 1)
        # nats-py keeps the socket, and all that is unsent, until the server has read it.
        if writer := getattr(self._client._transport, "_io_writer", None):
            writer.transport.abort()


def open_bus(context: Context) -> Bus | None:
    """None if no NATS server is configured."""
    if not context.settings[NATS_SERVERS]:
        return None
    connection = Bus(context)
    context.background("NATS", connection.stay_connected)
    return connection
