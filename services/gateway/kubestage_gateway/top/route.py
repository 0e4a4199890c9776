import orjson
from fastapi import APIRouter, Response

from kubestage import codec
from kubestage.contracts.load import GATHER
from kubestage.explain import TOP_PATH
from kubestage.pb.load_pb2 import Nothing
from kubestage.rpc import set_deadline
from kubestage.runtime import Context
from kubestage_gateway.top.summary import summary

# One registry that is stuck must not hide the rest.
_SECONDS = 3.0


def top_routes(context: Context) -> APIRouter:
    router = APIRouter()

    @router.get(TOP_PATH)
    async def top() -> Response:
        set_deadline(_SECONDS)
        boards = await context.call_each(GATHER, Nothing())
        reports = [each for board in boards for each in board.replicas]
        answer = summary([*reports, *context.meter.latest])
        return Response(orjson.dumps(answer), media_type=codec.JSON)

    return router
