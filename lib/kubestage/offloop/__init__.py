"""Takes long work off the event loop, and leaves short work on it.

Work is weighed in steps, each of about a microsecond. What is light runs at once, and costs no
more than a call. What is heavy runs in a thread, so it must leave asyncio alone, and must not
walk anything that the loop changes. Cancelling the caller stops it at its next `charge`.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Generator
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import Context, ContextVar, copy_context
from functools import partial
from time import monotonic, sleep
from typing import Any, Generic, TypeVar, TypeVarTuple

import orjson

from kubestage.offloop.keeping import kept
from kubestage.offloop.lanes import Job
from kubestage.offloop.pacing import Pacer

__all__ = [
    "HEAVY",
    "Pacer",
    "TooLong",
    "charge",
    "drive",
    "kept",
    "on_loop",
    "report_through",
    "run",
    "run_pure",
    "unbroken",
    "weigh",
    "weigh_json",
]

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

HEAVY = 10_000
"""The least work that leaves the loop."""
_LONG = 10 * HEAVY
_TRIAL_SECONDS = 0.01
_LONGEST_REST = 0.03
_STEPS_FOR_A_VALUE = 6
_BYTES_IN_A_STEP = 16
_BEGINS_NO_VALUE = bytes(set(range(256)) - set(b",{"))


class TooLong(BaseException):
    """Unwinds work that was tried on the loop."""


class _Running(threading.local):
    job: Job | None = None
    trial_steps: int | None = None
    """What the work being tried on the loop may still take."""
    trial_ends = 0.0


_running = _Running()
_rank: ContextVar[float] = ContextVar("rank", default=0.0)
_surround: Callable[[], AbstractContextManager[object]] = nullcontext


def report_through(surround: Callable[[], AbstractContextManager[object]]) -> None:
    """It goes around each wait for a thread's work. Tracing is in a layer above this one."""
    global _surround
    _surround = surround


def weigh_json(text: bytes) -> int:
    """The steps that one pass over the values in this JSON takes."""
    # One pass, and a faster one than `count` makes.
    values = len(text.translate(None, _BEGINS_NO_VALUE))
    return _STEPS_FOR_A_VALUE * values + len(text) // _BYTES_IN_A_STEP


def weigh(*values: object) -> int:
    return weigh_json(orjson.dumps(values))


def charge(steps: int) -> None:
    """For loops whose length the size of the input does not tell. Call it before the work.

    It may wait or raise, so hold no lock: on Python 3.11, a `cached_property` holds one, and
    `kept` does not.
    """
    running = _running
    if running.job is not None:
        running.job.checkpoint()
    elif running.trial_steps is not None:
        running.trial_steps -= steps
        if running.trial_steps <= 0 or monotonic() > running.trial_ends:
            raise TooLong


def unbroken(call: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """For a call into C, which keeps the interpreter. After a long one, a thread rests.

    A request needs the loop many times over, and would otherwise wait for every such call in a row.
    """
    if _running.job is None:
        return call(*arguments)
    began = monotonic()
    result = call(*arguments)
    if (seconds := monotonic() - began) > _TRIAL_SECONDS:
        sleep(min(seconds, _LONGEST_REST))
    return result


async def run(weight: int, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    if weight < HEAVY or _running.job is not None:
        return work(*arguments)
    return await _in_thread(weight, partial(work, *arguments))


async def run_pure(weight: int, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """As `run`, but light work that turns out long is dropped, and starts again in a thread."""
    running = _running
    if running.job is not None:
        return work(*arguments)
    if weight < HEAVY:
        running.trial_steps, running.trial_ends = HEAVY, monotonic() + _TRIAL_SECONDS
        try:
            return work(*arguments)
        except TooLong:
            pass
        finally:
            running.trial_steps = None
    return await _in_thread(weight, partial(work, *arguments))


async def drive(weight: int, work: Coroutine[Any, Any, T]) -> T:
    """As `run`, for a coroutine that waits for nothing but through `on_loop`."""
    if weight < HEAVY or _running.job is not None:
        return await work
    resume: Callable[[], Any] = partial(work.send, None)
    try:
        while isinstance(step := await _in_thread(weight, partial(_step, resume)), _Errand):
            try:
                resume = partial(work.send, await step.work())
            except Exception as error:
                resume = partial(work.throw, error)
    finally:
        # One that is in a thread just now cannot be closed, and ends by itself.
        with suppress(ValueError):
            work.close()
    result: T = step
    return result


async def on_loop(work: Callable[[], Awaitable[T]]) -> T:
    """Lets a coroutine that may be driven in a thread wait for something, such as a webhook."""
    return await (work() if _running.job is None else _Errand(work))


class _Errand(Generic[T]):
    def __init__(self, work: Callable[[], Awaitable[T]]) -> None:
        self.work = work

    def __await__(self) -> Generator["_Errand[T]", T, T]:
        return (yield self)


def _step(resume: Callable[[], Any]) -> Any:
    """A coroutine's next errand, or its result."""
    try:
        errand = resume()
    except StopIteration as end:
        return end.value
    if not isinstance(errand, _Errand):
        raise RuntimeError("work that is off the event loop may wait only through on_loop")
    return errand


async def _in_thread(weight: int, work: Callable[[], T]) -> T:
    if not _rank.get():
        _rank.set(monotonic())
    job = Job(_rank.get(), weight >= _LONG)

    def as_job(context: Context) -> T:
        _running.job = job
        return context.run(unbroken, work) if weight >= _LONG else context.run(work)

    try:
        with _surround():
            return await asyncio.wrap_future(job.start(partial(as_job, copy_context())))
    finally:
        job.abandoned = True
