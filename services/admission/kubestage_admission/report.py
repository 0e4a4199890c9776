"""Says what a plugin, a policy or a webhook did: in a span, and to `kubestage why`."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

import orjson

from kubestage import notes
from kubestage.api.changes import changes
from kubestage.api.errors import ApiError
from kubestage.api.objects import Object
from kubestage.telemetry.tracing import Span, reason_of, span, trace_headers
from kubestage_admission.request import AdmissionRequest

_MOST_PATHS = 64
# These keys are a Secret's or a ConfigMap's content, not fields of its kind.
_DATA_KEY = re.compile(r"^(data|stringData|binaryData)\..*", re.DOTALL)


def watched() -> bool:
    return notes.explaining() or bool(trace_headers()[0])


class Act:
    """One run, from when this is made until `finish`. Make it only if `watched()`."""

    def __init__(self, request: AdmissionRequest, topic: str, name: str, mutating: bool) -> None:
        self._request = request
        self._topic = topic
        self._name = name
        self._before = request.encoded() if mutating else None
        self._started = time.perf_counter()

    def finish(self, denial: ApiError | None = None, into: Span | None = None) -> None:
        """With no span to write into, it reports only a change or a denial."""
        seconds = time.perf_counter() - self._started
        changed = []
        if denial is None and self._before and self._before != (after := self._request.encoded()):
            changed = list(changes(orjson.loads(self._before), orjson.loads(after)))
        if into is not None:
            self._describe(into, seconds, changed, denial)
        elif changed or denial:
            with span(f"{self._topic} {self._name}") as own:
                self._describe(own, seconds, changed, denial)

    def _describe(
        self, into: Span, seconds: float, changed: list[Object], denial: ApiError | None
    ) -> None:
        facts: Object = {"name": self._name, "seconds": seconds}
        facts["phase"] = "validating" if self._before is None else "mutating"
        into.set("admission.seconds", seconds)
        if changed:
            facts["changes"] = changed
            paths = (_DATA_KEY.sub(r"\1", each["path"]) for each in changed[:_MOST_PATHS])
            into.set("admission.changed", list(dict.fromkeys(paths)))
        if denial is not None:
            facts |= {"denied": denial.message, "code": denial.code}
            into.set("admission.denied", reason_of(denial))
            if denial.code >= 500:
                into.fail(reason_of(denial))
        notes.finding("admission", self._topic, **facts)


@contextmanager
def acting(
    request: AdmissionRequest, topic: str, name: str, mutating: bool, own: Span | None = None
) -> Iterator[None]:
    """For a webhook or a policy that matches: even one that changes nothing takes time."""
    with span(f"{topic} {name}") if own is None else own as current:
        if not watched():
            yield
            return
        act = Act(request, topic, name, mutating)
        try:
            yield
        except ApiError as denial:
            act.finish(denial, current)
            raise
        act.finish(None, current)
