"""Keeps a request's audit trail, from its arrival to its reply."""

import asyncio
import time

from kubestage.api.duration import format_duration
from kubestage.api.errors import ApiError
from kubestage.pb.user_pb2 import User
from kubestage_gateway.audit import Auditor, Trail
from kubestage_gateway.filters.deadline import deadline_passed
from kubestage_gateway.filters.outcome import answer_failure
from kubestage_gateway.request import Handler, Observer, Request

_SLOW = 0.5
_HEADERS = ("user-agent", "x-forwarded-for", "x-real-ip")


class _Recorder(Observer):
    def __init__(self, trail: Trail, request: Request) -> None:
        self._trail = trail
        self._request = request
        self._content_type = ""
        self._parts: list[bytes] = []

    def request_body(self, body: bytes, content_type: str) -> None:
        self._trail.request_body(body, content_type)

    def impersonated(self, user: User) -> None:
        self._trail.impersonated(user)

    async def reply_started(self, code: int, content_type: str) -> None:
        self._content_type = content_type
        await self._trail.response_started(code, self._request.notes.annotations)

    def reply_part(self, part: bytes) -> None:
        if self._trail.wants_response:
            self._parts.append(part)

    async def finish(self, crashed: bool) -> None:
        request = self._request
        reply = (b"".join(self._parts), self._content_type) if self._parts else request.whole_reply
        if not request.info.long_running and (took := time.time() - request.received) > _SLOW:
            request.notes.annotations["apiserver.latency.k8s.io/total"] = format_duration(took)
        await self._trail.finish(request.http.code, *reply, request.notes.annotations, crashed)


def auditing(auditor: Auditor | None, inner: Handler) -> Handler:
    if auditor is None:
        return inner

    async def handle(request: Request) -> None:
        http = request.http
        trail = await auditor.open(
            request.access(),
            audit_id=request.audit_id,
            uri=http.target,
            headers={name: value for name in _HEADERS if (value := http.header(name.encode()))},
            peer_ip=http.connection.peer_ip,
            received=request.received,
            long_running=request.info.long_running,
        )
        if trail is None:
            return await inner(request)
        request.observer = recorder = _Recorder(trail, request)
        crashed = False
        try:
            await inner(request)
        except Exception as error:
            crashed = not isinstance(error, ApiError)
            answer_failure(request, error)
        except asyncio.CancelledError:
            if not http.finished:
                # The client is still there, so it was the deadline.
                answer_failure(request, deadline_passed())
            raise
        finally:
            await asyncio.shield(recorder.finish(crashed))
        return None

    return handle
