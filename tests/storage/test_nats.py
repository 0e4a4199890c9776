"""A NATS server that stops reading."""

import asyncio
import signal
import tracemalloc

from kubestage.bus import Bus
from kubestage.flags import Settings
from kubestage.local import peers
from kubestage.local.processes import ProcessGroup
from kubestage.rpc.direct import Direct, Switchboard
from kubestage.runtime import Context
from tests.harness import program


async def deliver(bus, subject):
    """Returns once a message has gone to the server and come back."""
    heard = []
    bus.subscribe(subject, heard.append)
    async with asyncio.timeout(60):
        while not heard:
            await bus.publish(subject, b"")
            await asyncio.sleep(0.01)


async def test_a_stalled_server_holds_up_no_publisher_and_little_memory(tmp_path):
    program("nats-server")
    service = peers.nats()
    settings = Settings({"nats-servers": [f"nats://{service.address}"]})
    bus = Bus(Context("registry", settings, Direct("registry", Switchboard())))
    with ProcessGroup() as group:
        server = group.start(service.command, tmp_path / "log")
        connecting = asyncio.create_task(bus.stay_connected())
        try:
            await deliver(bus, "before")
            server.send_signal(signal.SIGSTOP)
            tracemalloc.start()
            for _ in range(200):
                # A coroutine that never waits ends at its first step.
                assert next(bus.publish("flood", bytes(1_000_000)).__await__(), "done") == "done"
                await asyncio.sleep(0)
            held, _ = tracemalloc.get_traced_memory()
            assert held < 40 << 20
            tracemalloc.stop()

            socket = bus._client._transport._io_writer.transport
            await bus._close()
            assert socket.get_write_buffer_size() == 0
            server.send_signal(signal.SIGCONT)
            await deliver(bus, "after")
        finally:
            tracemalloc.stop()
            connecting.cancel()
            await asyncio.wait([connecting])
