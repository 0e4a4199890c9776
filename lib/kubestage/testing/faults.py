"""Makes chosen requests fail.

This is a transport that only `ApiServer` connects its stages with. No flag leads here.
"""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from threading import Lock

from kubestage.api.errors import ApiError
from kubestage.pb import registry_pb2
from kubestage.pb.watch_pb2 import WatchPlan
from kubestage.rpc.direct import Direct, Switchboard
from kubestage.rpc.methods import Reply, Request, Stream, Unary

_STRIKING = Lock()
VERBS = ("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection")
REASONS = {
    401: "Unauthorized",
    403: "Forbidden",
    404: "NotFound",
    409: "Conflict",
    410: "Expired",
    422: "Invalid",
    429: "TooManyRequests",
    500: "InternalError",
    503: "ServiceUnavailable",
    504: "Timeout",
}


@dataclass(eq=False)
class Fault:
    """An empty field matches any request."""

    code: int | None
    """None ends a watch after `seconds`."""
    verb: str = ""
    resource: str = ""
    name: str = ""
    namespace: str = ""
    user: str = ""
    remaining: int = 1
    """How many more requests it will affect."""
    seconds: float = 0.0

    def __post_init__(self) -> None:
        if self.code is not None and self.code not in REASONS:
            raise ValueError(f"{self.code!r} is not one of {', '.join(map(str, REASONS))}")
        if self.verb and self.verb not in VERBS:
            raise ValueError(f"the verb {self.verb!r} is not one of {', '.join(VERBS)}")
        if self.resource != self.resource.lower():
            raise ValueError(f"{self.resource!r} is not a lower-case plural, such as 'pods'")

    def matches(self, request: registry_pb2.Request) -> bool:
        part = request.subresource and f"/{request.subresource}"
        names = (request.resource + part, f"{request.resource}.{request.group}{part}")
        return (
            self.remaining > 0
            and self.verb in ("", request.verb)
            and self.resource in ("", *names)
            and self.name in ("", request.name)
            and self.namespace in ("", request.namespace)
            and self.user in ("", request.user.name)
        )


def strike(faults: list[Fault], request: registry_pb2.Request) -> Fault | None:
    """The first that matches, which has then been used once."""
    with _STRIKING:
        if fault := next((each for each in faults if each.matches(request)), None):
            fault.remaining -= 1
    return fault


Faults = list[Fault] | Callable[[registry_pb2.Request], Fault | None]
"""Or a function that strikes with those that another process holds."""


class Faulty(Direct):
    def __init__(self, faults: Faults, stage: str, switchboard: Switchboard) -> None:
        super().__init__(stage, switchboard)
        self._find = faults if callable(faults) else partial(strike, faults)

    def _strike(self, request: object) -> Fault | None:
        """Raises a matching fault's error. A stage's own requests have no user, and are spared."""
        if not (isinstance(request, registry_pb2.Request) and request.HasField("user")):
            return None
        if (fault := self._find(request)) is not None and fault.code is not None:
            details = {"retryAfterSeconds": 1} if fault.code == 429 else None
            why = f"the test made this {request.verb} of {request.resource} fail"
            raise ApiError(fault.code, REASONS[fault.code], why, details)
        return fault

    async def call(self, method: Unary[Request, Reply], request: Request) -> Reply:
        fault = self._strike(request)
        reply = await super().call(method, request)
        if fault is not None and isinstance(reply, WatchPlan):
            reply.timeout_seconds = fault.seconds
        return reply

    async def stream(
        self, method: Stream[Request, Reply], request: Request
    ) -> AsyncGenerator[Reply, None]:
        self._strike(request)
        async with aclosing(super().stream(method, request)) as replies:
            async for reply in replies:
                yield reply
