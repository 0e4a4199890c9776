"""Finds the user's plugins, and runs each where it can stall nothing else."""

import asyncio
import inspect
import logging
import runpy
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from importlib.metadata import entry_points
from types import ModuleType
from typing import cast

import orjson

from kubestage import admission, notes
from kubestage.api.errors import ApiError, internal
from kubestage.api.users import user_info
from kubestage.flags import FlagError
from kubestage_admission.cluster import Cluster
from kubestage_admission.flags import PYTHON_FILES
from kubestage_admission.order import ORDER
from kubestage_admission.plugin import MUTATING, VALIDATING, Hook, Plugin, Scope
from kubestage_admission.request import AdmissionRequest

log = logging.getLogger(__name__)

ENTRY_POINTS = "kubestage.admission"
# A thread cannot be stopped, so this is also how many a plugin that hangs can leak.
_MOST_THREADS = 32


def discover(files: Iterable[str]) -> dict[str, admission.Plugin]:
    """By name: those of installed packages, then those of the files, each in its own order."""
    points = sorted(entry_points(group=ENTRY_POINTS), key=lambda point: point.name)
    sources: list[tuple[str, Callable[[], object]]] = [
        *((f"the entry point {point.value}", point.load) for point in points),
        *((f"--{PYTHON_FILES.name}: {file}", partial(runpy.run_path, file)) for file in files),
    ]
    if given := admission.in_process.get():
        sources.append(("a test", lambda: dict(enumerate(given))))
    found: dict[str, admission.Plugin] = {}
    for source, load in sources:
        try:
            plugins = _plugins_in(load())
        except Exception as error:
            raise FlagError(f"{source}: {type(error).__name__}: {error}") from error
        if not plugins:
            raise FlagError(f"{source}: no function is marked @mutating or @validating")
        for plugin in plugins:
            built_in = any(entry.name == plugin.name for entry in ORDER)
            if built_in or found.setdefault(plugin.name, plugin) is not plugin:
                raise FlagError(f"{source}: there is already a plugin named {plugin.name!r}")
    return found


def _plugins_in(loaded: object) -> list[admission.Plugin]:
    names = vars(loaded) if isinstance(loaded, ModuleType) else loaded
    values = names.values() if isinstance(names, dict) else [loaded]
    return [value for value in values if isinstance(value, admission.Plugin)]


class PythonPlugin(Plugin):
    def __init__(self, cluster: Cluster, declared: admission.Plugin) -> None:
        super().__init__(cluster)
        self._declared = declared
        self._threads = asyncio.Semaphore(_MOST_THREADS)

    @property
    def name(self) -> str:
        return self._declared.name

    def hooks(self) -> Iterator[tuple[Scope, Hook]]:
        phase = MUTATING if self._declared.mutates else VALIDATING
        yield Scope(phase, self._declared.resources, self._declared.operations), self._run

    async def _run(self, request: AdmissionRequest) -> None:
        given = _copy_of(request)
        try:
            async with asyncio.timeout(self._declared.timeout):
                error = await self._in_thread(given)
        except TimeoutError:
            raise self._failure(f"no answer in {self._declared.timeout:g} s") from None
        for warning in given.warnings:
            notes.warn(str(warning))
        if isinstance(error, admission.Deny):
            raise request.forbid(f'admission plugin "{self.name}" denied the request: {error}')
        if error is not None:
            # Its message may quote the object, which has no place in a log.
            where = "".join(traceback.format_tb(error.__traceback__))
            log.error("plugin %s raised %s\n%s", self.name, type(error).__name__, where)
            raise self._failure(f"{type(error).__name__}: {error}")
        if self._declared.mutates and request.review.object:
            try:
                request.object = orjson.loads(orjson.dumps(given.object))
            except TypeError as problem:
                raise self._failure(f"the object is no longer JSON: {problem}") from None

    def _failure(self, why: str) -> ApiError:
        return internal(f'admission plugin "{self.name}" failed: {why}')

    async def _in_thread(self, given: admission.Request) -> BaseException | None:
        """Even an async function gets a thread, since it too may block."""
        await self._threads.acquire()
        outcome: Future[BaseException | None] = Future()
        outcome.set_running_or_notify_cancel()
        done = asyncio.wrap_future(outcome)
        done.add_done_callback(lambda _: self._threads.release())

        def work() -> None:
            try:
                if inspect.isawaitable(result := self._declared(given)):
                    asyncio.run(self._bounded(result))
            except BaseException as error:
                outcome.set_result(error)
            else:
                outcome.set_result(None)

        threading.Thread(target=work, name=f"plugin {self.name}", daemon=True).start()
        return await asyncio.shield(done)

    async def _bounded(self, work: Awaitable[None]) -> None:
        await asyncio.wait_for(work, self._declared.timeout + 1)


def _copy_of(request: AdmissionRequest) -> admission.Request:
    return admission.Request(
        cast(admission.Operation, request.operation),
        *request.resource,
        subresource=request.subresource,
        namespace=request.namespace,
        name=request.name,
        object=orjson.loads(request.encoded() or b"{}"),
        old_object=orjson.loads(request.review.old_object or b"{}"),
        user=user_info(request.user),
        dry_run=request.dry_run,
    )
