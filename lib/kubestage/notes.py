"""What a request gathers on its way: warnings, audit annotations, findings and timings.

Call these from anywhere in any stage. The RPC layer carries the notes back to the gateway,
whether the request succeeds or fails.
"""

from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from time import perf_counter

import orjson

from kubestage.api.objects import Object
from kubestage.telemetry import timeline

MAX_WARNINGS = 500
"""More than fit in the headers of a reply."""


class Notes:
    __slots__ = ("annotations", "explain", "findings", "started", "steps", "warnings")

    def __init__(self, explain: bool = False) -> None:
        self.explain = explain
        self.warnings: list[str] = []
        self.annotations: dict[str, str] = {}
        self.findings: list[Object] = []
        self.steps: list[timeline.Entry] = []
        self.started = perf_counter()

    def dump(self) -> bytes:
        if not (self.warnings or self.annotations or self.findings):
            return b""
        return orjson.dumps((self.warnings, self.annotations, self.findings))


_current: ContextVar[Notes | None] = ContextVar("notes", default=None)


def begin(explain: bool = False) -> Notes:
    """Starts empty notes for the request that the current task serves."""
    notes = Notes(explain)
    _current.set(notes)
    timeline.current.set(notes.steps)
    return notes


def warn(text: str) -> None:
    """Sends the client a Warning header, once however often it is said."""
    notes = _current.get()
    if notes is not None and len(notes.warnings) < MAX_WARNINGS and text not in notes.warnings:
        notes.warnings.append(text)


def annotate(key: str, value: str) -> None:
    """Adds an annotation to the request's audit event."""
    if (notes := _current.get()) is not None:
        notes.annotations[key] = value


def explaining() -> bool:
    """Whether findings are wanted. Check it before doing any work to make one."""
    notes = _current.get()
    return notes is not None and notes.explain


def finding(stage: str, topic: str, **facts: object) -> None:
    """Records what a stage decided or changed, for a request that asked to be explained."""
    notes = _current.get()
    if notes is not None and notes.explain:
        notes.findings.append({"stage": stage, "topic": topic, **facts})


def add(warnings: Iterable[str], annotations: Mapping[str, str], findings: list[Object]) -> None:
    """Adds the notes that another stage made."""
    if (notes := _current.get()) is not None:
        notes.warnings = list(dict.fromkeys([*notes.warnings, *warnings]))
        notes.annotations |= annotations
        notes.findings += findings


def absorb(dumped: bytes) -> None:
    """As `add`, for what `Notes.dump` made."""
    add(*orjson.loads(dumped))
