"""gRPC's own services: health and reflection. Their messages are loaded when first asked for."""

from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

from kubestage.rpc.listener import Served
from kubestage.rpc.wire import Status
from kubestage.tasks import Signal

_HEALTH = "grpc.health.v1.Health"
_REFLECTION = "grpc.reflection.v1alpha.ServerReflection"


class StandardServices:
    def __init__(self, is_serving: Callable[[], bool], paths: Iterable[str]) -> None:
        self.changed = Signal()
        self._is_serving = is_serving
        self._services = sorted({_HEALTH, *(path.split("/")[1] for path in paths)})

    async def serve(self, call: Served) -> None:
        if call.path in (f"/{_HEALTH}/Check", f"/{_HEALTH}/Watch"):
            await self._health(call)
        elif call.path == f"/{_REFLECTION}/ServerReflectionInfo":
            await self._reflect(call)
        else:
            call.finish(Status.UNIMPLEMENTED, "there is no such method")

    async def _health(self, call: Served) -> None:
        from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

        if HealthCheckRequest.FromString(await call.only_message()).service:
            return call.finish(Status.NOT_FOUND, "only the whole stage has a health")
        told = None
        while True:
            if told != (told := self._is_serving()):
                status = HealthCheckResponse.SERVING if told else HealthCheckResponse.NOT_SERVING
                call.send(HealthCheckResponse(status=status).SerializeToString())
            if call.path.endswith("Check"):
                return call.finish(Status.OK)
            await self.changed.wait()

    async def _reflect(self, call: Served) -> None:
        from grpc_health.v1 import health_pb2  # noqa: F401 (to be described too)
        from grpc_reflection.v1alpha import reflection, reflection_pb2

        async def requests() -> AsyncIterator[reflection_pb2.ServerReflectionRequest]:
            while messages := await call.read():
                for message in messages:
                    yield reflection_pb2.ServerReflectionRequest.FromString(message)

        servicer: Any = reflection.aio.ReflectionServicer(self._services)
        async for reply in servicer.ServerReflectionInfo(requests(), None):
            call.send(reply.SerializeToString())
        call.finish(Status.OK)
