"""A page of `kubestage encryption`: GET counts objects by key, and POST rewrites them too."""

import orjson
from fastapi import APIRouter, Response
from fastapi import Request as Incoming

from kubestage import codec
from kubestage.api.errors import ApiError
from kubestage.contracts.sealing import DESCRIBE_KEYS, SURVEY
from kubestage.explain import ENCRYPTION_PATH
from kubestage.pb.sealing_pb2 import KeyCount, KeysRequest, SurveyRequest
from kubestage.runtime import Context


def encryption_routes(context: Context) -> APIRouter:
    router = APIRouter()

    @router.api_route(ENCRYPTION_PATH, methods=["GET", "POST"])
    async def survey(incoming: Incoming, start: str = "") -> Response:
        replies = await context.call_each(DESCRIBE_KEYS, KeysRequest())
        if len(configurations := {"; ".join(each.rules) or "none" for each in replies}) > 1:
            listed = " | ".join(sorted(configurations))
            why = f"the registries have different encryption configurations: {listed}"
            raise ApiError(409, "Conflict", why)
        request = SurveyRequest(start=start, rewrite=incoming.method == "POST")
        page = await context.call(SURVEY, request)
        counts = [
            {"resource": each.resource, "key": each.key, "objects": each.objects}
            | {"state": KeyCount.State.Name(each.state).lower()}
            for each in page.counts
        ]
        answer = {"counts": counts, "rewritten": page.rewritten, "total": page.total}
        return Response(orjson.dumps(answer | {"next": page.next}), media_type=codec.JSON)

    return router
