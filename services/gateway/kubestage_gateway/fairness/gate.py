"""The link of the chain at which a request takes its seats, waits for them, or is refused."""

import asyncio
import math
import time
from collections import Counter as Tally
from collections import defaultdict
from contextlib import nullcontext
from functools import cache

from prometheus_client import Counter, Gauge

from kubestage import notes
from kubestage.api.errors import too_many_requests
from kubestage.api.users import MASTERS
from kubestage.flags import FlagError, Settings
from kubestage.meters import Spread
from kubestage.rpc import time_left
from kubestage.runtime import Context
from kubestage.tasks import Signal
from kubestage.telemetry.tracing import waiting
from kubestage_gateway import metrics
from kubestage_gateway.fairness.configuration import Configuration, Flow
from kubestage_gateway.fairness.queues import Level, Ticket
from kubestage_gateway.fairness.turns import Turn, Turns
from kubestage_gateway.fairness.watchers import Watchers
from kubestage_gateway.flags import requests
from kubestage_gateway.lifecycle import READ_VERBS
from kubestage_gateway.request import Handler, Request
from kubestage_gateway.requestinfo import RequestInfo

_TRY_LATER = "Too many requests, please try again later."
_BYTES_PER_SEAT = 100_000
_WATCHERS_PER_SEAT = 10
_WIDEST = 100
_REMEMBERED_LISTS = 10_000
# A write may be waiting for a webhook. A read that takes long is most likely being worked on.
_WRITE_TURN_SECONDS, _READ_TURN_SECONDS = 0.05, 0.25
_TICK_SECONDS = 0.01
_NOT_COUNTED = nullcontext()

_PREFIX, _WHO = "apiserver_flowcontrol_", ("flow_schema", "priority_level")
_DISPATCHED = Counter(f"{_PREFIX}dispatched_requests", "Requests given seats.", _WHO)
_REJECTED = Counter(f"{_PREFIX}rejected_requests", "Requests refused.", (*_WHO, "reason"))
_QUEUED = Gauge(f"{_PREFIX}current_inqueue_requests", "Requests that wait.", _WHO)
_WAIT = Spread(
    f"{_PREFIX}request_wait_duration_seconds",
    "Time in a queue.",
    (*_WHO, "execute"),
    buckets=(0, 0.005, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30),
    dated=True,
)
_EXECUTING = Gauge(f"{_PREFIX}current_executing_requests", "Requests that have seats.", _WHO)
_SEATS = Gauge(f"{_PREFIX}current_executing_seats", "The seats that they have.", _WHO)
_LEVEL_GAUGES = {
    field: Gauge(_PREFIX + name, meaning, _WHO[1:])
    for field, name, meaning in (
        ("nominal", "nominal_limit_seats", "A level's own share of the seats."),
        ("limit", "current_limit_seats", "Its seats after lending and borrowing."),
    )
}


@cache
def _dispatched(schema: str, level: str) -> Counter:
    return _DISPATCHED.labels(schema, level)


def _list_key(info: RequestInfo) -> int:
    paging = (info.params.get("limit"), "continue" in info.params)
    return hash((info.path, info.label_selector, info.field_selector, paging))


def _fair(wanted: int, level: Level) -> int:
    if wanted <= 1:
        return 1
    fair = min(math.ceil(0.15 * level.nominal), level.nominal // max(level.hand_size, 1))
    return max(1, min(wanted, fair, _WIDEST))


class Gate:
    def __init__(self, context: Context) -> None:
        seats = context.settings[requests.MAX_READS] + context.settings[requests.MAX_WRITES]
        if seats <= 0:
            raise FlagError(
                "--max-requests-inflight and --max-mutating-requests-inflight must add up to "
                "more than 0, unless --enable-priority-and-fairness=false"
            )
        self.configuration = Configuration(context, seats)
        self.outcomes: Tally[tuple[str, str]] = Tally()
        """By level, then `dispatched` or the reason for a refusal."""
        self._list_sizes: dict[int, int] = {}
        self._watchers = Watchers()
        context.background("lending seats", self.configuration.keep_lending)
        context.background("measuring seats", self._keep_measuring)
        self._context = context
        self._turns, self._backlog = Turns(), Signal()
        context.background("giving turns", self._keep_giving_turns)

    async def _keep_giving_turns(self) -> None:
        while True:
            while not self._turns.backlogged:
                await self._backlog.wait()
            self._turns.replicas = max(self._context.replicas("registry"), 1)
            self._turns.tick(time.monotonic())
            await asyncio.sleep(_TICK_SECONDS)

    async def _wait_for_turn(self, flow: Flow, turn: Turn) -> None:
        admitted = asyncio.Event()
        turn.admit = admitted.set
        self._backlog.fire()
        with waiting("turn", "flow control", priority_level=flow.level.name):
            await admitted.wait()

    async def _keep_measuring(self) -> None:
        while True:
            for field, gauge in _LEVEL_GAUGES.items():
                for level in self.configuration.levels.values():
                    gauge.labels(level.name).set(getattr(level, field))
            self._measure_flows()
            await asyncio.sleep(1)

    def _measure_flows(self) -> None:
        seats: dict[tuple[str, str], list[int]] = defaultdict(list)
        for level in self.configuration.levels.values():
            for ticket in level.executing:
                seats[ticket.schema, level.name].append(ticket.seats)
        for who in self.configuration.pairs():
            _EXECUTING.labels(*who).set(len(seats[who]))
            _SEATS.labels(*who).set(sum(seats[who]))
            _QUEUED.labels(*who)

    def _list_seats(self, info: RequestInfo, level: Level) -> int:
        """By the size that the same list had last time, and never most of a level."""
        wanted = math.ceil(self._list_sizes.get(_list_key(info), 0) / _BYTES_PER_SEAT)
        return _fair(wanted, level)

    def _seats(self, info: RequestInfo, level: Level) -> int:
        if info.verb == "list":
            return self._list_seats(info, level)
        if info.verb in READ_VERBS or info.subresource == "token":
            return 1
        return _fair(math.ceil(self._watchers.woken_by(info) / _WATCHERS_PER_SEAT), level)

    def _note_size(self, request: Request) -> None:
        if len(self._list_sizes) >= _REMEMBERED_LISTS:
            self._list_sizes.clear()
        self._list_sizes[_list_key(request.info)] = request.size

    def _refuse(self, flow: Flow, reason: str) -> Exception:
        self.outcomes[flow.level.name, reason] += 1
        _REJECTED.labels(flow.schema, flow.level.name, reason).inc()
        return too_many_requests(_TRY_LATER)

    async def _wait(self, flow: Flow, ticket: Ticket) -> None:
        level, admitted = flow.level, asyncio.Event()
        ticket.admit = admitted.set
        if level.limit < level.nominal:
            # A level takes back what it has lent as soon as it needs it.
            self.configuration.lend()
        level.dispatch(ticket.arrived)
        queued = _QUEUED.labels(flow.schema, level.name)
        try:
            with (
                queued.track_inprogress(),
                waiting("queue", "flow control", priority_level=level.name),
            ):
                async with asyncio.timeout(time_left() / 4):
                    await admitted.wait()
        except TimeoutError:
            raise self._refuse(flow, "time-out") from None
        except asyncio.CancelledError:
            self._refuse(flow, "cancelled")
            raise
        finally:
            executed = str(admitted.is_set()).lower()
            _WAIT.labels(flow.schema, level.name, executed).observe(time.time() - ticket.arrived)

    def filter(self, inner: Handler) -> Handler:
        async def handle(request: Request) -> None:
            info = request.info
            if info.long_running and info.verb != "watch":
                return await inner(request)
            flow = self.configuration.classify(request.user, info)
            level, is_list = flow.level, info.verb == "list"
            request.reply_headers += flow.headers
            seats = self._seats(info, level)
            ticket, held = Ticket(flow.schema, flow.distinguisher, seats, time.time()), True
            if request.notes.explain:
                _explain(flow, seats)
            if reason := level.arrive(ticket):
                raise self._refuse(flow, reason)

            seconds = _READ_TURN_SECONDS if info.verb in READ_VERBS else _WRITE_TURN_SECONDS
            turn = Turn((flow.schema, flow.distinguisher), seconds)

            def end_turn() -> None:
                self._turns.end(turn, time.monotonic())

            def release() -> None:
                nonlocal held
                if held:
                    held = False
                    end_turn()
                    level.leave(ticket, time.time())

            # A watch holds its seat only until it is set up.
            request.on_stream, request.on_forward = release, end_turn
            try:
                if ticket.started is None:
                    await self._wait(flow, ticket)
                elif level.queue_count:
                    _WAIT.observe(0, flow.schema, level.name, "true")
                self.outcomes[level.name, "dispatched"] += 1
                _dispatched(flow.schema, level.name).inc()
                if not self._turns.begin(turn, level, time.monotonic()):
                    await self._wait_for_turn(flow, turn)
                metrics.FILTERS.observe(time.time() - ticket.arrived, "priorityandfairness")
                with self._watchers.counting(info) if info.long_running else _NOT_COUNTED:
                    await inner(request)
            finally:
                release()
            return self._note_size(request) if is_list else None

        return handle


def _explain(flow: Flow, seats: int) -> None:
    notes.finding(
        "gateway",
        "flow",
        flow_schema=flow.schema,
        priority_level=flow.level.name,
        distinguisher=flow.distinguisher,
        exempt=flow.level.exempt,
        seats=seats,
    )


def max_in_flight(settings: Settings, inner: Handler) -> Handler:
    """What stands in when priority and fairness is off."""
    limits, counts = (settings[requests.MAX_WRITES], settings[requests.MAX_READS]), [0, 0]

    async def handle(request: Request) -> None:
        reads = request.info.verb in READ_VERBS
        if request.info.long_running or not limits[reads]:
            return await inner(request)
        if counts[reads] >= limits[reads] and MASTERS not in request.user.groups:
            raise too_many_requests(_TRY_LATER)
        counts[reads] += 1
        try:
            return await inner(request)
        finally:
            counts[reads] -= 1

    return handle
