"""How many of a flow's seated requests the stages work on at once. No I/O, and no clock.

Seats bound concurrency, but what the stages run out of is CPU: each serves what it has been sent
in order, so a hundred requests of a flood put a hundred ahead of everybody else's. They wait here
instead, where others can pass them. A turn lapses after a while, so a request that only waits, for
a webhook or for its own call back to the API, soon holds up nobody.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from kubestage_gateway.fairness.queues import Level

FEW = 2
"""Turns that every flow has. One that needs no more is light."""
NARROW = 8
"""Turns that heavy flows share while a light one is active."""
WIDE = 128
"""And otherwise: enough to fill the batches between stages."""
ACTIVE_SECONDS = 0.5
"""How long a light flow is active after a request."""
_LONGEST_LIGHT_SECONDS = 2.0


@dataclass(eq=False, slots=True)
class Turn:
    flow: Hashable
    seconds: float
    """How long it counts for while turns are narrow."""
    admit: Callable[[], None] | None = None
    """Called when a turn that had to wait begins."""


@dataclass(eq=False, slots=True)
class _Line:
    level: Level
    working: dict[Turn, float] = field(default_factory=dict)
    """And when each began."""
    waiting: dict[Turn, None] = field(default_factory=dict)
    is_heavy: bool = False


class Turns:
    def __init__(self) -> None:
        self.replicas = 1
        """Of the registry. Each can work on as much as one alone."""
        self.backlogged: dict[Hashable, _Line] = {}
        self._lines: dict[Hashable, _Line] = {}
        self._heavy: Counter[Level] = Counter()
        self._last_light: Hashable = None
        self._last_light_at = self._other_light_at = float("-inf")

    def begin(self, turn: Turn, level: Level, now: float) -> bool:
        """False if it must wait. Either way, `end` follows."""
        flow = turn.flow
        if level.exempt:
            self._note_light(flow, now)
            return True
        if (line := self._lines.get(flow)) is None:
            line = self._lines[flow] = _Line(level)
        if not line.waiting:
            if len(line.working) < FEW:
                self._note_light(flow, now)
                line.working[turn] = now
                return True
            if not line.is_heavy:
                line.is_heavy = True
                self._heavy[line.level] += 1
            if len(line.working) < self._share(flow, line, now):
                line.working[turn] = now
                return True
        line.waiting[turn] = None
        self.backlogged[flow] = line
        return False

    def end(self, turn: Turn, now: float) -> None:
        """For one that has finished or has given up waiting. A second call does nothing."""
        if (line := self._lines.get(turn.flow)) is not None:
            line.working.pop(turn, None)
            line.waiting.pop(turn, None)
            self._advance(turn.flow, line, now)

    def tick(self, now: float) -> None:
        """Call it often while any flow is backlogged."""
        for flow, line in self._lines.items():
            if not line.is_heavy and now - max(line.working.values()) < _LONGEST_LIGHT_SECONDS:
                self._note_light(flow, now)
        for flow, line in list(self._lines.items()):
            if line.is_heavy:
                # More turns last longer. Lapsing faster than the stages work would limit nothing.
                times = max(1, self._share(flow, line, now) / (NARROW * self.replicas))
                working = line.working.items()
                line.working = {t: began for t, began in working if now < began + times * t.seconds}
                self._advance(flow, line, now)

    def _note_light(self, flow: Hashable, now: float) -> None:
        if flow != self._last_light:
            self._last_light, self._other_light_at = flow, self._last_light_at
        self._last_light_at = now

    def _share(self, flow: Hashable, line: _Line, now: float) -> float:
        """Heavy flows' levels divide the turns as they do the seats."""
        seen = self._other_light_at if flow == self._last_light else self._last_light_at
        turns = (NARROW if now - seen < ACTIVE_SECONDS else WIDE) * self.replicas
        weight = (line.level.nominal or 1) / sum(level.nominal or 1 for level in self._heavy)
        return max(FEW, turns * weight / self._heavy[line.level])

    def _advance(self, flow: Hashable, line: _Line, now: float) -> None:
        if line.waiting:
            share = self._share(flow, line, now)
            while line.waiting and len(line.working) < share:
                del line.waiting[turn := next(iter(line.waiting))]
                line.working[turn] = now
                if turn.admit is not None:
                    turn.admit()
        if line.waiting:
            return
        if line.is_heavy:
            self.backlogged.pop(flow, None)
            if len(line.working) < FEW:
                line.is_heavy = False
                self._heavy -= Counter((line.level,))
        if not line.working:
            del self._lines[flow]
