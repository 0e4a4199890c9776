"""Runs the plugins in order. The first refusal ends a request."""

from collections.abc import Sequence
from functools import lru_cache
from time import perf_counter
from typing import NamedTuple

import orjson

from kubestage import notes, offloop
from kubestage.api.errors import ApiError
from kubestage.api.objects import GroupResource
from kubestage.explain import assumed
from kubestage.meters import Series
from kubestage.pb.admission_pb2 import Approval, Mutation, Review
from kubestage.telemetry.timeline import NOTABLE_SECONDS
from kubestage.telemetry.tracing import note_past
from kubestage_admission.metrics import PHASE_SECONDS, PLUGIN_SECONDS
from kubestage_admission.plugin import MUTATING, VALIDATING, Hook, Plugin
from kubestage_admission.report import Act, watched
from kubestage_admission.request import CREATE, AdmissionRequest

_LARGE_BYTES = 64 << 10


class _Step(NamedTuple):
    plugin: Plugin
    hook: Hook
    timings: Series


class Chain:
    def __init__(self, plugins: Sequence[Plugin]) -> None:
        self._hooks = [(plugin, *each) for plugin in plugins for each in plugin.hooks()]
        self._steps = lru_cache(4096)(self._select)

    async def mutate(self, review: Review) -> Mutation:
        request = AdmissionRequest(review)
        await self._run(MUTATING, request)
        if request.wants_second_pass:
            request.second_pass = True
            await self._run(MUTATING, request)
        encoded = request.encoded()
        mutation = Mutation() if encoded == review.object else Mutation(object=encoded)
        if self._needs_no_validation(request):
            # So that the metrics count it all the same.
            await self._run_plugins(VALIDATING, request)
            mutation.needs_no_validation = True
        return mutation

    def _needs_no_validation(self, request: AdmissionRequest) -> bool:
        # Rules may name an object, and a new one can still get its name. A trace shows every step.
        if request.operation == CREATE or watched():
            return False
        try:
            return not any(
                step.plugin.may_validate(request) for step in self._steps_of(VALIDATING, request)
            )
        except ApiError:
            # What is configured is in doubt, which is for the validating phase to say.
            return False

    async def validate(self, review: Review) -> Approval:
        await self._run(VALIDATING, AdmissionRequest(review))
        return Approval()

    def _steps_of(self, phase: str, request: AdmissionRequest) -> list[_Step]:
        review = request.review
        return self._steps(
            phase, request.operation, review.group, review.resource, request.subresource
        )

    def _select(
        self, phase: str, operation: str, group: str, plural: str, subresource: str
    ) -> list[_Step]:
        resource = str(GroupResource(group, plural))
        return [
            _Step(plugin, hook, PLUGIN_SECONDS.labels(plugin.name, phase, operation, "false"))
            for plugin, scope, hook in self._hooks
            if scope.phase == phase and scope.covers(operation, resource, subresource)
        ]

    async def _run(self, phase: str, request: AdmissionRequest) -> None:
        if not notes.explaining():
            return await self._run_plugins(phase, request)
        # An explained exec has no option to say so.
        request.review.dry_run = True
        with assumed.assuming([orjson.loads(each) for each in request.review.assumed]):
            return await self._run_plugins(phase, request)

    async def _run_plugins(self, phase: str, request: AdmissionRequest) -> None:
        review, operation, reporting = request.review, request.operation, watched()
        pacer = offloop.Pacer() if len(review.object) > _LARGE_BYTES else None
        first = started = perf_counter()
        for plugin, hook, timings in self._steps_of(phase, request):
            act = None
            if reporting and not plugin.dispatches:
                act = Act(request, "plugin", plugin.name, phase == MUTATING)
            try:
                await hook(request)
            except ApiError as denial:
                now = perf_counter()
                PLUGIN_SECONDS.labels(plugin.name, phase, operation, "true").observe(now - started)
                PHASE_SECONDS.labels(phase, operation, "true").observe(now - first)
                if act:
                    act.finish(denial)
                raise
            if act:
                act.finish()
            now = perf_counter()
            timings.observe(now - started)
            if now - started > NOTABLE_SECONDS and not plugin.dispatches:
                note_past(f"plugin {plugin.name}", started)
            started = now
            if pacer and pacer.due():
                await pacer.pause()
                started = perf_counter()
        PHASE_SECONDS.labels(phase, operation, "false").observe(started - first)
