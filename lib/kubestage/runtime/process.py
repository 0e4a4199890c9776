"""One replica of one stage, as a process."""

import asyncio
import gc
import itertools
import logging
import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import uvloop

from kubestage.flags import FlagError, Settings, common, read_settings
from kubestage.pb import batch_pb2
from kubestage.rpc.credentials import Credentials
from kubestage.rpc.discovery import read_targets
from kubestage.runtime.admin import serve_admin
from kubestage.runtime.context import Context
from kubestage.runtime.files import raise_open_files_limit
from kubestage.telemetry import logs, metrics

if TYPE_CHECKING:
    from kubestage.rpc.server import Server

log = logging.getLogger(__name__)

GRPC_SETTINGS = {
    # Its own lines are not JSON, and a call's failure says the same.
    "GRPC_VERBOSITY": "NONE",
    # Its newer I/O engine hands each message to more threads. A server cannot do without it.
    "GRPC_EXPERIMENTS": "-event_engine_client",
}
_DRAIN_SECONDS = 20.0
# A collection stops the loop for as long as it takes to walk what was made since the last.
_COLLECTION_SECONDS = 1.0
_ROUNDS_TO_A_FULL_COLLECTION = 300
_COSTLY_COLLECTION_SECONDS = 0.1


def serve(stage: str, argv: Sequence[str]) -> int:
    """Runs until SIGTERM or SIGINT, and returns the exit code."""
    for name, value in GRPC_SETTINGS.items():
        os.environ.setdefault(name, value)
    # Start-up makes nothing but long-lived objects.
    gc.disable()
    try:
        settings = read_settings(stage, argv)
        logs.configure(stage, settings[common.VERBOSITY], settings[common.LOGGING_FORMAT])
        uvloop.run(_run(stage, settings))
    except FlagError as error:
        print(f"kubestage {stage}: {error}", file=sys.stderr)
        return 2
    return 0


async def _run(stage: str, settings: Settings) -> None:
    # grpcio is slow to import, and an embedded server has no use for it.
    from kubestage.rpc.peers import Peers
    from kubestage.rpc.server import Server

    if not settings[common.STAGE_CERT_DIR]:
        raise FlagError("--stage-cert-dir is required: stages talk only over mutual TLS")
    raise_open_files_limit()
    credentials = Credentials(Path(settings[common.STAGE_CERT_DIR]))
    peers = Peers(stage, read_targets(settings[common.PEER]), credentials)
    context = Context(stage, settings, peers)
    await context.start()
    context.background("measuring", partial(metrics.measure_loop_lag, stage))
    context.background("reporting its load", partial(context.meter.keep_measuring, stage))

    told_to_stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, told_to_stop.set)
    server = Server(context.handlers)
    await server.start(settings[common.RPC_ADDRESS], credentials)
    admin = await serve_admin(settings[common.ADMIN_ADDRESS], context.problems)
    gc.freeze()
    # Requests make many short-lived dicts and few cycles.
    gc.set_threshold(50_000, 20, 100)
    gc.enable()
    context.background("collecting garbage", _keep_collecting)

    await _report_readiness(context, server, told_to_stop)
    log.info("draining")
    await context.drain()
    await server.drain(_DRAIN_SECONDS)
    await context.stop()
    await peers.close()
    admin.close()


async def _keep_collecting() -> None:
    """Under light load the thresholds are seldom reached, and errors' cycles would pile up."""
    next_full_at_blocks = 0.0
    for round_number in itertools.count(1):
        await asyncio.sleep(_COLLECTION_SECONDS)
        if (
            round_number % _ROUNDS_TO_A_FULL_COLLECTION
            or sys.getallocatedblocks() < next_full_at_blocks
        ):
            gc.collect(1)
            continue
        began = time.thread_time()
        gc.collect()
        # It walks the whole cache, and everyone waits. A large one must grow to earn another.
        is_costly = time.thread_time() - began > _COSTLY_COLLECTION_SECONDS
        next_full_at_blocks = 1.25 * sys.getallocatedblocks() if is_costly else 0


async def _report_readiness(context: Context, server: "Server", until: asyncio.Event) -> None:
    state = batch_pb2.STARTING
    while not until.is_set():
        problems = context.problems()
        if not problems and state != batch_pb2.SERVING:
            log.info("ready")
            await server.set_state(state := batch_pb2.SERVING)
        elif (
            problems
            and state != batch_pb2.IMPAIRED
            and (state == batch_pb2.SERVING or context.can_serve())
        ):
            log.warning("not ready", extra={"problems": problems})
            await server.set_state(state := batch_pb2.IMPAIRED)
        with suppress(TimeoutError):
            async with asyncio.timeout(0.02 if state == batch_pb2.STARTING else 0.25):
                await until.wait()
