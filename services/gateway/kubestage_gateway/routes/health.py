"""`/healthz`, `/livez` and `/readyz`, as a whole or one check at a time."""

from collections.abc import Iterator
from functools import partial

from fastapi import APIRouter, Response
from fastapi import Request as Incoming
from fastapi.responses import PlainTextResponse

from kubestage.runtime import Context
from kubestage.runtime.context import Check
from kubestage_gateway.routes.asgi import ANY_METHOD, not_found

PROBES = ("healthz", "livez", "readyz")
_NO_SNIFF = {"x-content-type-options": "nosniff"}


def _passes() -> None:
    """That the loop ran this is all that it shows."""


def checks_of(context: Context, probe: str) -> dict[str, Check]:
    """Liveness asks nothing of other stages: restarting a gateway would not mend them."""
    checks: dict[str, Check] = {"ping": _passes}
    if probe != "livez":
        checks |= context.checks | context.advisories
    if probe == "readyz":
        checks["shutdown"] = lambda: "process is shutting down" if context.stopping else None
    return checks


def health_paths(context: Context) -> Iterator[str]:
    for probe in PROBES:
        yield f"/{probe}"
        yield from (f"/{probe}/{name}" for name in checks_of(context, probe))


async def _all_checks(context: Context, probe: str, incoming: Incoming) -> Response:
    excluded = {name.strip() for name in incoming.query_params.getlist("exclude")}
    checks, lines, failed = checks_of(context, probe), [], False
    for name, check in checks.items():
        if name in excluded:
            lines.append(f"[+]{name} excluded: ok")
        elif not check():
            lines.append(f"[+]{name} ok")
        elif name in context.advisories:
            lines.append(f"warn: {name} failed, and so do the requests that need it")
        else:
            # Anybody may read this page. The single check's page gives the reason.
            lines.append(f"[-]{name} failed: reason withheld")
            failed = True
    if unknown := ",".join(f'"{name}"' for name in sorted(excluded - checks.keys())):
        lines.append(f"warn: some health checks cannot be excluded: no matches for {unknown}")
    lines.append(f"{probe} check {'failed' if failed else 'passed'}\n")
    text = "\n".join(lines) if failed or "verbose" in incoming.query_params else "ok"
    return PlainTextResponse(text, 500 if failed else 200, _NO_SNIFF)


async def _one_check(context: Context, probe: str, incoming: Incoming) -> Response:
    if (check := checks_of(context, probe).get(incoming.path_params["name"])) is None:
        return not_found()
    if problem := check():
        return PlainTextResponse(f"internal server error: {problem}\n", 500, _NO_SNIFF)
    return PlainTextResponse("ok")


def health_routes(context: Context) -> APIRouter:
    router = APIRouter()
    for probe in PROBES:
        router.add_route(f"/{probe}", partial(_all_checks, context, probe), ANY_METHOD)
        router.add_route(f"/{probe}/{{name:path}}", partial(_one_check, context, probe), ANY_METHOD)
    return router
