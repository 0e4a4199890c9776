"""Makes the spans of a request that has ended, from its steps, in the name of each stage."""

import os
import random
from collections.abc import Iterator, Mapping
from functools import lru_cache

from opentelemetry.sdk.resources import SERVICE_INSTANCE_ID, SERVICE_NAME, Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags
from opentelemetry.util.types import AttributeValue

from kubestage.pb.timing_pb2 import Step
from kubestage.telemetry import conventions

_SCOPE = InstrumentationScope("kubestage")
_KINDS = {
    Step.OUTSIDE_CALL: SpanKind.CLIENT,
    Step.STAGE_CALL: SpanKind.CLIENT,
    Step.SERVED: SpanKind.SERVER,
}
# The gateway's own would be untrue of another stage's replica.
_OF_A_REPLICA = ("host.", "process.", "container.", "k8s.pod.", "k8s.node.", "service.version")


class Reteller:
    def __init__(self, own: Resource) -> None:
        self._own = own
        self._resource = lru_cache(256)(self._resource_of)

    def _resource_of(self, stage: str, replica: str) -> Resource:
        shared = self._own.attributes.items()
        if replica:
            shared = {k: v for k, v in shared if not k.startswith(_OF_A_REPLICA)}.items()
        named = {SERVICE_NAME: os.environ.get("OTEL_SERVICE_NAME") or stage}
        return Resource(dict(shared) | named | ({SERVICE_INSTANCE_ID: replica} if replica else {}))

    def spans(
        self, trace_id: int, root: Step, start_ns: int, facts: Mapping[str, AttributeValue]
    ) -> Iterator[ReadableSpan]:
        def retell(
            step: Step, start_ns: int, parent: SpanContext | None, resource: Resource
        ) -> Iterator[ReadableSpan]:
            span_id = random.getrandbits(64) | 1
            context = SpanContext(trace_id, span_id, False, TraceFlags(TraceFlags.SAMPLED))
            yield ReadableSpan(
                f"kubestage.v1.{step.name}" if step.kind == Step.STAGE_CALL else step.name,
                context,
                parent,
                resource,
                facts if parent is None else _attributes(step),
                kind=_KINDS.get(step.kind, SpanKind.INTERNAL),
                status=Status(StatusCode.ERROR, step.error) if step.error else Status(),
                start_time=start_ns,
                end_time=start_ns + int(step.seconds * 1e9),
                instrumentation_scope=_SCOPE,
            )
            for inner in step.steps:
                is_theirs = inner.kind == Step.SERVED
                of = self._resource(step.waits_for, step.replica) if is_theirs else resource
                yield from retell(inner, start_ns + int(inner.after * 1e9), context, of)

        return retell(root, start_ns, None, self._own)


def _attributes(step: Step) -> conventions.Attributes:
    found: conventions.Attributes = dict(step.attributes)
    if step.kind in (Step.STAGE_CALL, Step.SERVED):
        found |= conventions.of_rpc(step.name) | conventions.of_server(step.replica)
    if step.kind == Step.STAGE_CALL:
        found["peer.service"] = step.waits_for
        for served in (each for each in step.steps if each.kind == Step.SERVED):
            found["kubestage.queued_seconds"] = round(max(0.0, step.seconds - served.seconds), 6)
    return found | ({"status.code": step.code} if step.code else {})
