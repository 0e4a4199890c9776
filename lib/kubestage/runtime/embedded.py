"""All six stages in one process."""

import asyncio
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import uvloop

from kubestage.flags import FlagError, common, read_settings, route
from kubestage.rpc.direct import Direct, Switchboard
from kubestage.rpc.methods import Transport
from kubestage.runtime.admin import serve_admin
from kubestage.runtime.context import Context
from kubestage.runtime.files import raise_open_files_limit
from kubestage.telemetry import logs, metrics

log = logging.getLogger(__name__)

NAME = "embedded"
_POLL_SECONDS = 0.005
_CHECK_SECONDS = 0.25


class Embedded:
    def __init__(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str] = os.environ,
        connect: Callable[[str, Switchboard], Transport] = Direct,
    ) -> None:
        """`argv` has the flags of every stage."""
        self._switchboard = Switchboard()
        self._connect = connect
        self._started: list[str] = []
        self.contexts = {
            stage: Context(stage, read_settings(stage, flags, environment), self.transport(stage))
            for stage, flags in route(argv).items()
        }

    def transport(self, caller: str) -> Transport:
        return self._connect(caller, self._switchboard)

    async def start(self) -> None:
        """Raises FlagError. Call `stop` afterwards, whether or not it did."""
        raise_open_files_limit()
        # The gateway opens its port last, and the registry's store is the likeliest to refuse.
        for stage in sorted(self.contexts, key=lambda s: (s != "registry", s == "gateway")):
            self._started.append(stage)
            await self.contexts[stage].start()

    async def until_ready(self) -> None:
        """Lets each stage take calls once its checks have passed."""
        while waiting := self.contexts.keys() - self._switchboard.stages.keys():
            await asyncio.sleep(_POLL_SECONDS)
            for stage in waiting:
                if self.contexts[stage].can_serve():
                    self._switchboard.join(self.contexts[stage].handlers)
        log.info("ready")

    async def keep_checking(self) -> None:
        """Lets the gateway's health checks know of a stage that stops being ready."""
        await self.until_ready()
        while True:
            self._switchboard.unready = {s for s, each in self.contexts.items() if each.problems()}
            await asyncio.sleep(_CHECK_SECONDS)

    async def restart(self, stage: str) -> None:
        """Replaces a stage that holds no port or store, once its successor is ready."""
        old = self.contexts[stage]
        new = Context(stage, old.settings, self.transport(stage))
        try:
            await new.start()
        except FlagError:
            await new.stop()
            raise
        while new.problems():
            await asyncio.sleep(_POLL_SECONDS)
        self.contexts[stage] = new
        self._switchboard.join(new.handlers)
        await old.stop()

    def problems(self) -> dict[str, str]:
        return {
            f"{stage}/{name}": problem
            for stage, context in self.contexts.items()
            for name, problem in context.problems().items()
        }

    async def stop(self) -> None:
        """Callers go first, so that requests in flight can finish."""
        for stage in reversed(self._started):
            await self.contexts[stage].drain()
            await self.contexts[stage].stop()


def serve_embedded(argv: Sequence[str], name: str = f"kubestage {NAME}") -> int:
    """Runs until SIGTERM or SIGINT, and returns the exit code."""
    gc.disable()
    try:
        uvloop.run(_run(argv))
    except FlagError as error:
        print(f"{name}: {error}", file=sys.stderr)
        return 2
    return 0


async def _run(argv: Sequence[str]) -> None:
    stages = Embedded(argv)
    gateway = stages.contexts["gateway"]
    settings = gateway.settings
    logs.configure(NAME, settings[common.VERBOSITY], settings[common.LOGGING_FORMAT])
    told_to_stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, told_to_stop.set)
    try:
        await stages.start()
        address = settings[common.ADMIN_ADDRESS]
        admin = await serve_admin(address, stages.problems) if address else None
        gateway.background("checking the stages", stages.keep_checking)
        gateway.background("measuring", partial(metrics.measure_loop_lag, NAME))
        gateway.background("measuring its load", partial(gateway.meter.keep_measuring, NAME))
        gc.freeze()
        gc.set_threshold(50_000, 20, 100)
        gc.enable()
        await told_to_stop.wait()
    finally:
        await stages.stop()
    if admin is not None:
        admin.close()
