"""`/healthz`, `/livez` and `/readyz`, as a whole or one check at a time."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from fastapi import APIRouter, Response
from fastapi import Request as Incoming
from fastapi.responses import PlainTextResponse

from kubestage.runtime import Context
from kubestage.runtime.context import Check
from kubestage_gateway.routes.asgi import ANY_METHOD, not_found
from kubestage_gateway.routes.hooks import Hooks

PROBES = ("healthz", "livez", "readyz")
PROMETHEUS = "text/plain; version=0.0.4; charset=utf-8"
_NO_SNIFF = {"x-content-type-options": "nosniff"}


def _passes() -> None:
    """That the loop ran this is all that it shows."""


def _deciding(context: Context, probe: str) -> dict[str, Check]:
    """Liveness asks nothing of other stages: restarting a gateway would not mend them."""
    # A log line is written on the loop, so a log that is stuck stops both.
    checks: dict[str, Check] = {"ping": _passes, "log": _passes}
    if probe != "livez":
        checks |= context.checks
    if probe == "readyz":
        checks["shutdown"] = lambda: "process is shutting down" if context.stopping else None
    return checks


def checks_of(context: Context, probe: str, hooks: Hooks | None = None) -> dict[str, Check]:
    """Those beyond `_deciding` answer for themselves, and only warn in the whole."""
    checks = _deciding(context, probe) | {"etcd": context.checks["etcd"]}
    if probe != "livez":
        checks |= context.advisories
    if probe == "readyz":
        checks["etcd-readiness"] = checks["etcd"]
        checks.setdefault("informer-sync", context.checks["stage/authz"])
    return checks | (hooks.checks if hooks else {})


def health_paths(context: Context) -> Iterator[str]:
    for probe in PROBES:
        yield f"/{probe}"
        yield from (f"/{probe}/{name}" for name in checks_of(context, probe, Hooks(context)))


class Health:
    def __init__(self, context: Context) -> None:
        self._context, self._hooks = context, Hooks(context)
        self._outcomes: Counter[tuple[str, str, bool]] = Counter()

    async def _checks(self, probe: str) -> dict[str, Check]:
        await self._hooks.refresh()
        return checks_of(self._context, probe, self._hooks)

    async def whole(self, probe: str, incoming: Incoming) -> Response:
        excluded = {name.strip() for name in incoming.query_params.getlist("exclude")}
        checks, lines, failed = await self._checks(probe), [], False
        for name, check in checks.items():
            if name in excluded:
                lines.append(f"[+]{name} excluded: ok")
                continue
            self._outcomes[name, probe, passes := not check()] += 1
            if passes:
                lines.append(f"[+]{name} ok")
            elif name not in _deciding(self._context, probe):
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

    async def one(self, probe: str, incoming: Incoming) -> Response:
        if (check := (await self._checks(probe)).get(incoming.path_params["name"])) is None:
            return not_found()
        if problem := check():
            return PlainTextResponse(f"internal server error: {problem}\n", 500, _NO_SNIFF)
        return PlainTextResponse("ok")

    async def metrics(self, incoming: Incoming) -> Response:
        lines = ["# TYPE kubernetes_healthcheck gauge"]
        for probe in PROBES:
            for name, check in (await self._checks(probe)).items():
                labels = f'name="{name}",type="{probe}"'
                lines.append(f"kubernetes_healthcheck{{{labels}}} {int(not check())}")
        lines.append("# TYPE kubernetes_healthchecks_total counter")
        for (name, probe, passes), count in self._outcomes.items():
            labels = f'name="{name}",status="{"success" if passes else "error"}",type="{probe}"'
            lines.append(f"kubernetes_healthchecks_total{{{labels}}} {count}")
        return Response("\n".join([*lines, ""]), media_type=PROMETHEUS)


def health_routes(context: Context) -> APIRouter:
    router, health = APIRouter(), Health(context)
    for probe in PROBES:
        router.add_route(f"/{probe}", partial(health.whole, probe), ANY_METHOD)
        router.add_route(f"/{probe}/{{name:path}}", partial(health.one, probe), ANY_METHOD)
    router.add_route("/metrics/slis", health.metrics)
    return router
