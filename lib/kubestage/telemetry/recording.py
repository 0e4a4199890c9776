"""The OpenTelemetry SDK, behind `tracing`."""

import os
import socket
import threading
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import SERVICE_INSTANCE_ID, SERVICE_NAME, SERVICE_VERSION, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Decision
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from opentelemetry.util.types import AttributeValue

from kubestage import __version__
from kubestage.pb.timing_pb2 import Step
from kubestage.telemetry.exporting import exporter
from kubestage.telemetry.hindsight import Reteller

_W3C = TraceContextTextMapPropagator()
_FLUSH_SECONDS = 1.0
# What the standard asks for. A longer one could make a webhook's server refuse the call.
_LONGEST_STATE = 512
# Thousands of spans wait for a collector that is down, and clients choose paths and user agents.
_LONGEST_TEXT = 1024


def _short(value: AttributeValue) -> AttributeValue:
    return value[:_LONGEST_TEXT] if isinstance(value, str) else value


class Recording(NamedTuple):
    tracer: trace.Tracer
    span: trace.Span

    def child(
        self,
        name: str,
        attributes: Mapping[str, AttributeValue],
        kind: str = "INTERNAL",
        start_ns: int | None = None,
    ) -> "Recording":
        parent = trace.set_span_in_context(self.span)
        name, attributes = name[:_LONGEST_TEXT], {k: _short(v) for k, v in attributes.items()}
        started = self.tracer.start_span(
            name, parent, trace.SpanKind[kind], attributes, start_time=start_ns
        )
        return Recording(self.tracer, started)

    def set(self, key: str, value: AttributeValue) -> None:
        self.span.set_attribute(key, _short(value))

    def rename(self, name: str) -> None:
        self.span.update_name(name[:_LONGEST_TEXT])

    def fail(self, reason: str) -> None:
        self.span.set_status(trace.StatusCode.ERROR, reason[:_LONGEST_TEXT])

    def headers(self) -> tuple[str, str]:
        context = self.span.get_span_context()
        traceparent = f"00-{context.trace_id:032x}-{context.span_id:016x}-01"
        return traceparent, context.trace_state.to_header()


class _Ids(RandomIdGenerator):
    """Lets the sampler judge a new trace's ID before any span is made."""

    chosen = 0

    def generate_trace_id(self) -> int:
        chosen, self.chosen = self.chosen, 0
        return chosen or super().generate_trace_id()


def _resource(stage: str) -> Resource:
    host, pid = socket.gethostname(), os.getpid()
    usual = Resource({"host.name": host, "process.pid": pid, SERVICE_INSTANCE_ID: f"{host}/{pid}"})
    name = os.environ.get("OTEL_SERVICE_NAME") or stage
    return usual.merge(Resource.create({SERVICE_NAME: name, SERVICE_VERSION: __version__}))


class Recorder:
    def __init__(self, stage: str, exporters: Sequence[str]) -> None:
        resource = _resource(stage)
        self._reteller = Reteller(resource)
        # The first samples as OTEL_TRACES_SAMPLER says. The second continues what it chose.
        sampling = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._sampler, self._ids = sampling.sampler, _Ids()
        self._always = TracerProvider(ALWAYS_ON, resource, False, id_generator=self._ids)
        delay = None if "OTEL_BSP_SCHEDULE_DELAY" in os.environ else 500
        self._processors = [
            BatchSpanProcessor(exporter(name), schedule_delay_millis=delay) for name in exporters
        ]
        for processor in self._processors:
            sampling.add_span_processor(processor)
            self._always.add_span_processor(processor)
        self._sampling_tracer = sampling.get_tracer("kubestage")
        self._tracer = self._always.get_tracer("kubestage")

    def start(
        self,
        name: str,
        traceparent: str,
        tracestate: str,
        force: bool,
        start_ns: int | None = None,
        kind: str = "SERVER",
    ) -> Recording | None:
        parent = Context()
        if not (traceparent or force):
            trace_id = self._ids.generate_trace_id()
            verdict = self._sampler.should_sample(parent, trace_id, name)
            if verdict.decision is not Decision.RECORD_AND_SAMPLE:
                return None
            self._ids.chosen, force = trace_id, True
        if traceparent:
            tracestate = tracestate if len(tracestate) <= _LONGEST_STATE else ""
            parent = _W3C.extract({"traceparent": traceparent, "tracestate": tracestate}, parent)
        tracer = self._tracer if force else self._sampling_tracer
        span = tracer.start_span(name, parent, trace.SpanKind[kind], start_time=start_ns)
        return Recording(self._tracer, span) if span.is_recording() else None

    def retell(
        self, trace_id: str, root: Step, start_ns: int, facts: Mapping[str, AttributeValue]
    ) -> None:
        root.name, facts = root.name[:_LONGEST_TEXT], {k: _short(v) for k, v in facts.items()}
        for span in self._reteller.spans(int(trace_id, 16), root, start_ns, facts):
            for processor in self._processors:
                processor.on_end(span)

    def flush(self) -> None:
        # An exporter retries for a long time, and a collector that is down must not delay exit.
        flushing = threading.Thread(target=self._always.force_flush, daemon=True)
        flushing.start()
        flushing.join(_FLUSH_SECONDS)
