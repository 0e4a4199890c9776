"""The SDK's exporters, each loaded with its first spans."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from importlib import import_module

from opentelemetry.sdk.resources import SERVICE_NAME
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SpanExporter, SpanExportResult

from kubestage.telemetry.environment import otlp_protocol


class _Deferred(SpanExporter):
    """Loading one takes a tenth of a second, and megabytes."""

    def __init__(self, module: str, name: str) -> None:
        self._load = cache(lambda: getattr(import_module(module), name)())

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        exporter: SpanExporter = self._load()
        return exporter.export(spans)


class _ServiceByService(_Deferred):
    """Zipkin's exporter gives a whole batch the service of its first span."""

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        services = defaultdict(list)
        for span in spans:
            services[span.resource.attributes.get(SERVICE_NAME)].append(span)
        for its_spans in services.values():
            if (result := super().export(its_spans)) is not SpanExportResult.SUCCESS:
                return result
        return SpanExportResult.SUCCESS


def exporter(name: str) -> SpanExporter:
    if name == "console":
        return ConsoleSpanExporter()
    if name == "zipkin":
        return _ServiceByService("opentelemetry.exporter.zipkin.json", "ZipkinExporter")
    module = f"opentelemetry.exporter.otlp.proto.{otlp_protocol().partition('/')[0]}.trace_exporter"
    return _Deferred(module, "OTLPSpanExporter")
