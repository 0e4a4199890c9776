"""A method's contract: its messages, who may call it, and whether it may be sent twice."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, Protocol, TypeVar

from google.protobuf.message import Message

from kubestage.api.errors import ApiError, timeout, unavailable

Request = TypeVar("Request", bound=Message)
Reply = TypeVar("Reply", bound=Message)


@dataclass(frozen=True, eq=False)
class Method(Generic[Request, Reply]):
    stage: str
    name: str
    """As its proto file has it: `Authz/Authorize`."""
    request: type[Request]
    reply: type[Reply]
    callers: tuple[str, ...]
    retry: bool = True
    """Whether it is harmless to send again when its replica is lost."""
    hedged: bool = field(default=False, kw_only=True)
    """A whole stage waits for it, so when it is slow a second goes to another replica.

    The transport sends the second of a unary call, and the caller opens that of a stream.
    """

    @cached_property
    def path(self) -> str:
        return f"/kubestage.v1.{self.name}"


@dataclass(frozen=True, eq=False)
class Unary(Method[Request, Reply]):
    pass


@dataclass(frozen=True, eq=False)
class Stream(Method[Request, Reply]):
    """One request, many replies. It has no deadline, and ends when its caller stops reading."""

    endless: bool = False
    """A replica that stops ends it at once, where it would wait for any other."""
    batched: bool = False
    """It may travel with the unary calls. Short replies then wait for those that follow."""


@dataclass(frozen=True, eq=False)
class Duplex(Method[Request, Reply]):
    """Many requests, many replies. Once it may have been sent, it is never sent again."""


class Unreachable(ApiError):
    """No replica of a stage answered. A 503, with Retry-After unless the call may have run."""

    def __init__(self, stage: str, may_have_run: bool = False) -> None:
        error = unavailable(f"the {stage} stage is not available")
        if may_have_run:
            why = f"the {stage} stage was lost during the request, which may or may not have run"
            error = unavailable(why, retry_after=0)
        super().__init__(error.code, error.reason, error.message, error.details)


class NotYet(ApiError):
    """A 503 that waiting may cure. A unary call that may be repeated waits, and is run again."""

    def __init__(self, message: str, wait: Callable[[], Awaitable[None]]) -> None:
        error = unavailable(message)
        super().__init__(error.code, error.reason, error.message, error.details)
        self.wait = wait


class Lost(Exception):
    """The replica went away with a call outstanding."""


class NeverSent(Lost):
    """The call had not left this process, so even a write may go elsewhere."""


def out_of_time() -> ApiError:
    return timeout("request did not complete within the allotted timeout")


class Transport(Protocol):
    """Carries one stage's calls to the others."""

    async def call(self, method: Unary[Request, Reply], request: Request) -> Reply: ...

    def stream(
        self, method: Stream[Request, Reply], request: Request
    ) -> AsyncGenerator[Reply, None]: ...

    def duplex(
        self, method: Duplex[Request, Reply], requests: AsyncIterator[Request]
    ) -> AsyncGenerator[Reply, None]: ...

    async def call_each(self, method: Unary[Request, Reply], request: Request) -> list[Reply]:
        """The replies of every replica that answers."""

    def replicas(self, stage: str) -> int:
        """How many replicas of a stage are ready."""
