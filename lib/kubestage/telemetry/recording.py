"""The OpenTelemetry SDK, behind `tracing`."""

import os
import threading
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import NamedTuple

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import SERVICE_NAME, SERVICE_VERSION, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import (
    BatchSpanProcessor,
    ConsoleSpanExporter,
    SpanExporter,
    SpanExportResult,
)
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Decision
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from opentelemetry.util.types import AttributeValue

from kubestage import __version__
from kubestage.flags import FlagError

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

    def child(self, name: str, attributes: Mapping[str, AttributeValue]) -> "Recording":
        parent = trace.set_span_in_context(self.span)
        name, attributes = name[:_LONGEST_TEXT], {k: _short(v) for k, v in attributes.items()}
        return Recording(self.tracer, self.tracer.start_span(name, parent, attributes=attributes))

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


class Recorder:
    def __init__(self, stage: str, exporters: Sequence[str]) -> None:
        name = os.environ.get("OTEL_SERVICE_NAME") or stage
        resource = Resource.create({SERVICE_NAME: name, SERVICE_VERSION: __version__})
        # The first samples as OTEL_TRACES_SAMPLER says. The second continues what it chose.
        sampling = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._sampler, self._ids = sampling.sampler, _Ids()
        self._always = TracerProvider(ALWAYS_ON, resource, False, id_generator=self._ids)
        delay = None if "OTEL_BSP_SCHEDULE_DELAY" in os.environ else 500
        for exporter in exporters:
            processor = BatchSpanProcessor(_exporter(exporter), schedule_delay_millis=delay)
            sampling.add_span_processor(processor)
            self._always.add_span_processor(processor)
        self._sampling_tracer = sampling.get_tracer("kubestage")
        self._tracer = self._always.get_tracer("kubestage")

    def start(
        self, name: str, traceparent: str, tracestate: str, force: bool, start_ns: int | None = None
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
        span = tracer.start_span(name, parent, trace.SpanKind.SERVER, start_time=start_ns)
        return Recording(self._tracer, span) if span.is_recording() else None

    def flush(self) -> None:
        # An exporter retries for a long time, and a collector that is down must not delay exit.
        flushing = threading.Thread(target=self._always.force_flush, daemon=True)
        flushing.start()
        flushing.join(_FLUSH_SECONDS)


class _Deferred(SpanExporter):
    """Loads its exporter with the first spans: that takes a tenth of a second, and megabytes."""

    def __init__(self, module: str, name: str) -> None:
        self._load = cache(lambda: getattr(import_module(module), name)())

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        exporter: SpanExporter = self._load()
        return exporter.export(spans)


def _exporter(name: str) -> SpanExporter:
    if name == "console":
        return ConsoleSpanExporter()
    if name == "zipkin":
        return _Deferred("opentelemetry.exporter.zipkin.json", "ZipkinExporter")
    if name != "otlp":
        raise FlagError(f"OTEL_TRACES_EXPORTER: {name!r} is not otlp, zipkin, console or none")
    protocol = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL")
    protocol = protocol or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL") or "grpc"
    if protocol not in ("grpc", "http/protobuf"):
        raise FlagError(f"OTEL_EXPORTER_OTLP_PROTOCOL: {protocol!r} is not grpc or http/protobuf")
    module = f"opentelemetry.exporter.otlp.proto.{protocol.partition('/')[0]}.trace_exporter"
    return _Deferred(module, "OTLPSpanExporter")
