"""Looking into a running gateway. Like every path, these are behind authorization."""

import asyncio
import gc
import io
import sys
import threading
import time
import traceback
from collections import Counter
from functools import partial
from html import escape
from pathlib import Path
from urllib.parse import quote

from fastapi import APIRouter, FastAPI, Response
from fastapi import Request as Incoming
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse

from kubestage.api.errors import bad_request
from kubestage.flags import FlagError
from kubestage.runtime import Context
from kubestage.runtime.asgi import answer_once
from kubestage.telemetry import logs
from kubestage_gateway.routes.asgi import ANY_METHOD, not_found

_SAMPLE_SECONDS = 0.01
_LONGEST_PROFILE = 300
_PROFILES = """\
/debug/pprof/profile?seconds=30   where the loop spends its time, as folded stacks for flame graphs
/debug/pprof/goroutine            where each task is waiting
/debug/pprof/heap                 how many objects there are of each type, since start-up
"""


def _sample(thread: int, seconds: int) -> Counter[str]:
    stacks: Counter[str] = Counter()
    end = time.monotonic() + seconds
    while time.monotonic() < end and (frame := sys._current_frames().get(thread)):
        names = [each.f_code.co_qualname for each, _ in traceback.walk_stack(frame)]
        stacks[";".join(reversed(names))] += 1
        time.sleep(_SAMPLE_SECONDS)
    return stacks


def _counted(counts: Counter[str]) -> Response:
    return PlainTextResponse("".join(f"{name} {n}\n" for name, n in counts.most_common()))


def profiling_routes() -> APIRouter:
    router = APIRouter(prefix="/debug")

    @router.api_route("/flags/v", methods=ANY_METHOD)
    async def verbosity(incoming: Incoming) -> Response:
        if incoming.method != "PUT":
            return PlainTextResponse("unsupported http method\n", 406)
        if not (level := (await incoming.body()).strip()).isdigit() or len(level) > 9:
            return PlainTextResponse("the body must be a verbosity, such as 4", 400)
        logs.set_verbosity(int(level))
        return PlainTextResponse(f"successfully set klog.logging.verbosity to {int(level)}")

    @router.get("/flags")
    async def flags() -> Response:
        return HTMLResponse('<a href="/debug/flags/v">v</a>\n')

    @router.get("/pprof")
    async def index() -> Response:
        return PlainTextResponse(_PROFILES)

    @router.get("/pprof/profile")
    async def profile(seconds: str = "30") -> Response:
        if seconds not in map(str, range(1, _LONGEST_PROFILE + 1)):
            raise bad_request(f"seconds must be a whole number from 1 to {_LONGEST_PROFILE}")
        return _counted(await asyncio.to_thread(_sample, threading.get_ident(), int(seconds)))

    @router.get("/pprof/goroutine")
    async def tasks() -> Response:
        text = io.StringIO()
        for task in asyncio.all_tasks():
            # The task's own description is left out, since it can quote a request.
            waiting: object = task.get_coro()
            while (frame := getattr(waiting, "cr_frame", None)) is not None:
                text.write(f"{frame.f_code.co_qualname}:{frame.f_lineno} ")
                waiting = getattr(waiting, "cr_await", None)
            text.write("\n")
        return _counted(Counter(text.getvalue().splitlines()))

    @router.get("/pprof/heap")
    async def heap() -> Response:
        return _counted(Counter(type(each).__qualname__ for each in gc.get_objects()))

    return router


async def serve_debug_socket(context: Context, path: str) -> None:
    app = FastAPI(openapi_url=None)
    app.include_router(profiling_routes())
    serve = partial(answer_once, app, seconds=_LONGEST_PROFILE + 10)
    try:
        # It does not listen until only its owner can connect.
        server = await asyncio.start_unix_server(serve, path, start_serving=False)
        Path(path).chmod(0o600)
        await server.start_serving()
    except OSError as error:
        raise FlagError(f"--debug-socket-path: cannot listen on {path}: {error}") from None

    async def close() -> None:
        server.close()
        Path(path).unlink(missing_ok=True)

    context.on_stop(close)


def log_routes(root: Path = Path("/var/log")) -> APIRouter:
    router = APIRouter()

    @router.get("/logs")
    @router.get("/logs/{name:path}")
    async def log_file(incoming: Incoming) -> Response:
        steps = Path(incoming.path_params.get("name", "").lstrip("/")).parts
        try:
            if ".." in steps or not (path := root.joinpath(*steps)).exists():
                return not_found()
            if path.is_file():
                path.open("rb").close()
                return FileResponse(path, media_type="text/plain")
            names = sorted(each.name + "/" * each.is_dir() for each in path.iterdir())
        except (OSError, ValueError):
            return not_found()
        links = "".join(f'<a href="{quote(name)}">{escape(name)}</a>\n' for name in names)
        return HTMLResponse(f"<pre>\n{links}</pre>\n")

    return router
