"""The stages on a thread of their own, which ends with the process however that ends."""

import asyncio
import gc
import threading
from collections.abc import Coroutine, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import uvloop

from kubestage import admission
from kubestage.contracts.rewind import REWIND, TESTS
from kubestage.pb.mirror_pb2 import Revision
from kubestage.runtime.embedded import Embedded
from kubestage.testing.faults import Faults, Faulty

T = TypeVar("T")

_START_SECONDS = 120.0


@contextmanager
def _no_collecting() -> Iterator[None]:
    """Start-up makes nothing but long-lived objects, and looking for garbage in them is slow."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class StageThread:
    def __init__(self, argv: Sequence[str], faults: Faults) -> None:
        """Returns once every stage is ready."""
        self._ready: Future[None] = Future()
        self._thread = threading.Thread(
            target=self._run, args=(argv, faults), name="kubestage", daemon=True
        )
        with _no_collecting():
            self._thread.start()
            self._ready.result()

    def _run(self, argv: Sequence[str], faults: Faults) -> None:
        try:
            with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
                runner.run(self._serve(argv, faults))
        except BaseException as error:
            if self._ready.done():
                raise
            self._ready.set_exception(error)

    async def _serve(self, argv: Sequence[str], faults: Faults) -> None:
        self._loop, self._told_to_stop = asyncio.get_running_loop(), asyncio.Event()
        # Variables meant for a real deployment have no say here.
        stages = self._stages = Embedded(argv, {}, partial(Faulty, faults))
        try:
            await stages.start()
            try:
                await asyncio.wait_for(stages.until_ready(), _START_SECONDS)
            except TimeoutError:
                raise TimeoutError(f"the server is not ready: {stages.problems()}") from None
            self._ready.set_result(None)
            await self._told_to_stop.wait()
        finally:
            await stages.stop()

    def call(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(_START_SECONDS)

    def rewind(self, revision: int = 0) -> int:
        """Undoes the writes after a revision, if one is given, and returns the current one."""

        async def rewind() -> int:
            reply = await self._stages.transport(TESTS).call(REWIND, Revision(revision=revision))
            await asyncio.gather(*(each.catch_up() for each in self._stages.contexts.values()))
            return reply.revision

        return self.call(rewind())

    def use_plugins(self, plugins: Sequence[admission.Plugin]) -> None:
        async def restart() -> None:
            admission.in_process.set(plugins)
            await self._stages.restart("admission")

        self.call(restart())

    def stop(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._told_to_stop.set)
            self._thread.join()
