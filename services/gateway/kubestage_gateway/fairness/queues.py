"""One priority level's seats and queues. No I/O: callers say what happened, and when."""

import hashlib
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from kubestage.expiring import remembered

# What a request is charged when it starts, until its real cost is known.
_GUESSED_SECONDS = 0.003


def hand(schema: str, distinguisher: str, queues: int, size: int) -> tuple[int, ...]:
    """The queues that a flow may use. Two flows seldom share all of theirs."""
    return _deal(f"{schema}\0{distinguisher}", queues, size)


@remembered(4096, longest=512)
def _deal(flow: str, queues: int, size: int) -> tuple[int, ...]:
    number = int.from_bytes(hashlib.sha256(flow.encode()).digest())
    dealt: list[int] = []
    for left in range(queues, queues - size, -1):
        number, card = divmod(number, left)
        for taken in sorted(dealt):
            card += card >= taken
        dealt.append(card)
    return tuple(dealt)


@dataclass(eq=False, slots=True)
class Ticket:
    schema: str
    distinguisher: str
    seats: int
    arrived: float
    started: float | None = None
    queue: "Queue | None" = None
    admit: Callable[[], None] | None = None
    """Called when a ticket that had to wait gets its seats."""


@dataclass(eq=False, slots=True)
class Queue:
    index: int
    used: float
    """Seat-seconds that it has had, on its level's clock. The lowest goes next."""
    waiting: deque[Ticket] = field(default_factory=deque)
    executing: int = 0


class Level:
    def __init__(self, name: str) -> None:
        self.name = name
        self.uid = b""
        self.exempt = False
        self.queue_count = self.hand_size = self.queue_limit = 0
        self.nominal = self.lowest = self.highest = self.limit = 0
        """Seats: its share, its share less what it lends, the most it borrows up to, and now."""
        self.seats_in_use = self.seats_waiting = self.peak_demand = 0
        self.executing: set[Ticket] = set()
        self.queues: dict[int, Queue] = {}
        """Only those in use: there may be millions."""
        self._clock = 0.0

    def has_room(self, seats: int) -> bool:
        # One request may always run, or one wider than the level never would.
        return self.exempt or not self.executing or self.seats_in_use + seats <= self.limit

    def arrive(self, ticket: Ticket) -> str:
        """Starts or queues the ticket, or says why not."""
        demand = self.seats_in_use + self.seats_waiting + ticket.seats
        self.peak_demand = max(self.peak_demand, demand)
        if not self.seats_waiting and self.has_room(ticket.seats):
            self._start(ticket, ticket.arrived)
            return ""
        if not self.queue_count:
            return "concurrency-limit"
        choices = hand(ticket.schema, ticket.distinguisher, self.queue_count, self.hand_size)
        index = min(choices, key=lambda i: len(self.queues[i].waiting) if i in self.queues else 0)
        queue = self.queues.get(index) or self.queues.setdefault(index, Queue(index, self._clock))
        if len(queue.waiting) >= self.queue_limit:
            return "queue-full"
        if not queue.waiting:
            # A queue saves up no credit while it asks for nothing.
            queue.used = max(queue.used, self._clock)
        queue.waiting.append(ticket)
        ticket.queue = queue
        self.seats_waiting += ticket.seats
        return ""

    def leave(self, ticket: Ticket, now: float) -> None:
        """For a ticket that has finished, or has given up waiting."""
        queue = ticket.queue
        if ticket.started is not None:
            self.executing.remove(ticket)
            self.seats_in_use -= ticket.seats
            if queue is not None:
                queue.executing -= 1
                queue.used += ticket.seats * (now - ticket.started - _GUESSED_SECONDS)
        elif queue is not None:
            queue.waiting.remove(ticket)
            self.seats_waiting -= ticket.seats
        if queue is not None and not (queue.waiting or queue.executing):
            del self.queues[queue.index]
        self.dispatch(now)

    def dispatch(self, now: float) -> None:
        while self.seats_waiting:
            backlogged = (queue for queue in self.queues.values() if queue.waiting)
            queue = min(backlogged, key=lambda queue: queue.used)
            if not self.has_room(queue.waiting[0].seats):
                return
            ticket = queue.waiting.popleft()
            self._clock = max(self._clock, queue.used)
            queue.used += ticket.seats * _GUESSED_SECONDS
            queue.executing += 1
            self.seats_waiting -= ticket.seats
            self._start(ticket, now)
            if ticket.admit is not None:
                ticket.admit()

    def _start(self, ticket: Ticket, now: float) -> None:
        ticket.started = now
        self.executing.add(ticket)
        self.seats_in_use += ticket.seats


def lend_seats(levels: list[Level]) -> None:
    """Each level keeps what it wants of its share. The rest goes evenly to those that want more."""
    for level in levels:
        level.limit = max(level.lowest, min(level.nominal, level.peak_demand))
    spare = sum(level.nominal - level.limit for level in levels)
    spare = _hand_out(spare, levels, lambda level: min(level.peak_demand, level.highest))
    # What nobody borrows goes back to its owner.
    _hand_out(spare, levels, lambda level: level.nominal)


def _hand_out(spare: int, levels: list[Level], wanted: Callable[[Level], int]) -> int:
    short = [level for level in levels if not level.exempt and wanted(level) > level.limit]
    short.sort(key=lambda level: wanted(level) - level.limit)
    for position, level in enumerate(short):
        given = min(wanted(level) - level.limit, math.ceil(spare / (len(short) - position)))
        level.limit += given
        spare -= given
    return spare
