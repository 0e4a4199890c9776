"""A request that failed, was throttled or was slow gets a log line and a trace, sampled or not."""

import asyncio
import logging
import os
import time
from collections import Counter as Tally
from collections import defaultdict

from prometheus_client import Counter

from kubestage.api.users import is_authenticated
from kubestage.flags import FlagError, Settings
from kubestage.pb.timing_pb2 import Step
from kubestage.telemetry import blame, timeline
from kubestage.telemetry.tracing import Span, Tracing, trace_id, wall_ns
from kubestage_gateway.filters.facts import basic_facts, operation, span_facts
from kubestage_gateway.flags import requests
from kubestage_gateway.request import Request

log = logging.getLogger(__name__)

_BURST_SECONDS = 10
# For a stage that was stopped in mid-call to say what it was doing.
_LAST_WORD_SECONDS = 0.3
_LONGEST_TEXT = 500
_TIMED_OUT = 504
_COUNTED = Counter(
    "kubestage_troubled_requests",
    "Requests that failed, were throttled or were slow, and whether the rate allowed a report.",
    ("trouble", "outcome"),
)


class _Allowance:
    def __init__(self, per_second: float) -> None:
        self._rate = per_second
        self._left = self._most = max(1.0, per_second * _BURST_SECONDS) if per_second else 0.0
        self._at = time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self._left, self._at = min(self._most, self._left + (now - self._at) * self._rate), now
        if self._left < 1:
            return False
        self._left -= 1
        return True


def _trouble(code: int) -> str:
    return "failed" if code >= 500 else "throttled" if code == 429 else "slow"


def _cause(root: Step, code: int, charges: dict[str, blame.Charge]) -> str:
    is_failure = _trouble(code) != "slow" and code != _TIMED_OUT
    if is_failure:
        return blame.culprit(root, "gateway", code) or (
            "flow control" if code == 429 else "gateway"
        )
    return next(iter(charges))


def _time_spent(charges: dict[str, blame.Charge]) -> str:
    largest = list(charges.items())[:3]
    return ", ".join(f"{cause} {charge.seconds:.3f} s" for cause, charge in largest)


def _message(request: Request) -> str:
    """A webhook's own words may quote the object."""
    said = request.failure.message if request.failure else ""
    return "".join(said.partition("denied the request")[:2])


class Troubles:
    def __init__(self, settings: Settings, tracing: Tracing) -> None:
        threshold, rate = settings[requests.SLOW_THRESHOLD], settings[requests.REPORTS_PER_SECOND]
        for flag, value in (
            (requests.SLOW_THRESHOLD, threshold),
            (requests.REPORTS_PER_SECOND, rate),
        ):
            if not value >= 0:
                raise FlagError(f"--{flag.name} may not be negative")
        self.slow_after = threshold or float("inf")
        self._tracing = tracing
        # A storm of one trouble, or from strangers, leaves room for the others.
        self._allowances: defaultdict[tuple[str, bool], _Allowance] = defaultdict(
            lambda: _Allowance(rate)
        )
        self._dropped: Tally[str] = Tally()

    def _admits(self, request: Request, code: int) -> bool:
        if request.is_reported is None:
            trouble = _trouble(code)
            request.is_reported = self._allowances[trouble, is_authenticated(request.user)].take()
            _COUNTED.labels(trouble, "reported" if request.is_reported else "dropped").inc()
            self._dropped[trouble] += not request.is_reported
            if request.is_reported and self._tracing.retells and not trace_id():
                request.late_trace_id = os.urandom(16).hex()
        return request.is_reported

    def announce(self, request: Request, code: int) -> None:
        """Before the reply, which can then name its trace."""
        if self._admits(request, code) and request.late_trace_id:
            request.reply_headers.append((b"x-trace-id", request.late_trace_id.encode()))

    def report(self, request: Request, code: int, span: Span) -> None:
        """After the reply. `span` is the request's, which is still open if it was sampled."""
        span.set("kubestage.trouble", trouble := _trouble(code))
        if not self._admits(request, code):
            return
        made, seconds = request.notes, time.perf_counter() - request.notes.started
        name, facts = operation(request.info), span_facts(request, code)
        line: dict[str, object] = {**basic_facts(request, code), "error": _message(request)}
        line = {k: v[:_LONGEST_TEXT] if isinstance(v, str) else v for k, v in line.items()}
        line |= {"seconds": round(seconds, 6), "dropped_before": self._dropped.pop(trouble, 0)}
        line["trace_id"] = (late_id := request.late_trace_id) or trace_id()

        def finish() -> str:
            root = Step(name=name, seconds=seconds, kind=Step.SERVED)
            timeline.describe(made.steps, made.started, root)
            charges = blame.charges(root, "gateway")
            cause = _cause(root, code, charges)
            told = line | {"cause": cause, "time_spent": _time_spent(charges)}
            level = logging.ERROR if trouble == "failed" else logging.WARNING
            said = "a request failed" if trouble == "failed" else f"a request was {trouble}"
            log.log(level, said, extra={key: value for key, value in told.items() if value})
            if late_id:
                root.error = f"HTTP {code}" if trouble == "failed" else ""
                marks = {"kubestage.trouble": trouble, "kubestage.cause": cause}
                self._tracing.retell(late_id, root, wall_ns(made.started), facts | marks)
            return cause

        if timeline.expect_more(made.steps):
            asyncio.get_running_loop().call_later(_LAST_WORD_SECONDS, finish)
        else:
            span.set("kubestage.cause", finish())
