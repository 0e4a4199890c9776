"""`/debug/api_priority_and_fairness/`: the levels, queues and requests as tables."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from kubestage_gateway.fairness.gate import Gate
from kubestage_gateway.fairness.queues import Level, Ticket

_LEVELS = (
    "PriorityLevelName ActiveQueues IsIdle IsQuiescing WaitingRequests ExecutingRequests "
    "DispatchedRequests RejectedRequests TimedoutRequests CancelledRequests"
)
_QUEUES = "PriorityLevelName Index PendingRequests ExecutingRequests SeatsInUse NextDispatchR"
_REQUESTS = (
    "PriorityLevelName FlowSchemaName QueueIndex RequestIndexInQueue FlowDistingsher ArriveTime "
    "InitialSeats StartTime"
)


def _table(heading: str, rows: Iterable[Sequence[object]]) -> Response:
    lines = [heading.split(), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) + 2 for column in zip(*lines, strict=True)]
    padded = (
        "".join(f"{c},".ljust(w) for c, w in zip(line, widths, strict=True)) for line in lines
    )
    return PlainTextResponse("".join(line.rstrip().removesuffix(",") + "\n" for line in padded))


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text = str(value)
    return text if text.isprintable() and "," not in text else ascii(text).replace(",", r"\x2c")


def _time(seconds: float | None) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ") if seconds else ""


def _request_row(level: Level, ticket: Ticket, position: int) -> Sequence[object]:
    place = (ticket.queue.index if ticket.queue else -1, position)
    timing = (_time(ticket.arrived), ticket.seats, _time(ticket.started))
    return level.name, ticket.schema, *place, ticket.distinguisher, *timing


def dump_routes(gate: Gate) -> APIRouter:
    router = APIRouter(prefix="/debug/api_priority_and_fairness")

    def levels() -> list[Level]:
        return sorted(gate.configuration.levels.values(), key=lambda level: level.name)

    def level_row(level: Level) -> Sequence[object]:
        waiting = sum(len(queue.waiting) for queue in level.queues.values())
        dispatched, full, limited, late, cancelled = (
            gate.outcomes[level.name, outcome]
            for outcome in (
                "dispatched",
                "queue-full",
                "concurrency-limit",
                "time-out",
                "cancelled",
            )
        )
        state = (len(level.queues), not (waiting or level.executing), False, waiting)
        return level.name, *state, len(level.executing), dispatched, full + limited, late, cancelled

    @router.get("/dump_priority_levels")
    async def dump_levels() -> Response:
        return _table(_LEVELS, map(level_row, levels()))

    @router.get("/dump_queues")
    async def dump_queues() -> Response:
        rows = []
        for level in levels():
            for index, queue in sorted(level.queues.items()):
                seats = sum(ticket.seats for ticket in level.executing if ticket.queue is queue)
                counts = (len(queue.waiting), queue.executing, seats)
                rows.append((level.name, index, *counts, f"{queue.used:.8f}ss"))
        return _table(_QUEUES, rows)

    @router.get("/dump_requests")
    async def dump_requests() -> Response:
        rows = []
        for level in levels():
            rows += [_request_row(level, ticket, -1) for ticket in level.executing]
            for queue in level.queues.values():
                rows += [_request_row(level, each, at) for at, each in enumerate(queue.waiting)]
        return _table(_REQUESTS, rows)

    return router
