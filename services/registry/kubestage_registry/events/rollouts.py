"""Continues the trace of a write to a workload with what controllers then do about it.

Only the replica that makes a write knows its user, so each makes the spans of its own writes, and
tells the others over NATS which objects to look out for. Nothing is stored.
"""

import asyncio
import os
import time
from collections import deque
from contextvars import Context as Variables
from dataclasses import dataclass, replace
from functools import partial

from kubestage import bus
from kubestage.api.objects import Object
from kubestage.pb.registry_pb2 import Request
from kubestage.pb.watch_pb2 import Followed
from kubestage.tasks import detach
from kubestage.telemetry import conventions
from kubestage.telemetry.tracing import Tracing, trace_headers
from kubestage_registry.events.lineage import SECONDS, Lineage, Place, Rollout
from kubestage_registry.storage.cache import Cache
from kubestage_registry.store import witness
from kubestage_registry.store.operation import Operation

_WORKLOADS = frozenset(
    {"deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "cronjobs"}
    | {"replicationcontrollers"}
)
# A controller's write can overtake the news of its cause.
_REMEMBERED = 256
_MOST_OWNERS = 8


@dataclass(slots=True)
class _Write:
    uid: str
    owners: list[str]
    revision: int
    user: str
    target: tuple[str, str, str, str, str, str]
    """The verb, group, resource, subresource, namespace and name."""
    may_begin: bool
    changes_spec: bool
    traceparent: str
    """Of its own request, if that was traced."""
    start_ns: int
    end_ns: int
    shown_in: Rollout | None = None


def _actor(user: str) -> str:
    """Short, and one name for all nodes, since Jaeger lists every span's name."""
    if user.startswith("system:node:"):
        return "kubelet"
    return user.rpartition(":")[2] if user.startswith("system:") else user


def _spec_version(obj: Object | None) -> object:
    return obj and (obj["metadata"].get("generation"), "deletionTimestamp" in obj["metadata"])


class Rollouts:
    def __init__(self, tracing: Tracing, cache: Cache, connection: bus.Bus | None) -> None:
        self._tracing = tracing
        self._cache = cache
        self._bus = connection
        self._lineage = Lineage()
        self._recent: deque[_Write] = deque(maxlen=_REMEMBERED)
        self._sender = os.urandom(8).hex()
        self._subject = ""

    def watch(self, request: Request) -> None:
        """For the task that serves a write."""
        if self._tracing.enabled and request.HasField("user"):
            witness.current.set(partial(self._see, request, trace_headers()[0], time.time_ns()))

    def _see(
        self,
        request: Request,
        traceparent: str,
        start_ns: int,
        operation: Operation,
        old: Object | None,
        new: Object | None,
        revision: int,
    ) -> None:
        resource, part = operation.served.resource, request.subresource
        if resource.plural != request.resource and request.resource != "bindings":
            return
        metadata = (new or old or {})["metadata"]
        place = metadata.get("namespace", ""), metadata["name"]
        write = _Write(
            metadata.get("uid", ""),
            [each["uid"] for each in (metadata.get("ownerReferences") or [])[:_MOST_OWNERS]],
            revision,
            request.user.name,
            (request.verb, resource.group, resource.plural, part, *place),
            (resource.custom or resource.plural in _WORKLOADS) and part in ("", "scale"),
            _spec_version(old) != _spec_version(new),
            traceparent,
            start_ns,
            time.time_ns(),
        )
        # Apart from the write, which then cannot wait for this or fail with it.
        asyncio.get_running_loop().call_soon(self._place, write, context=Variables())

    def _place(self, write: _Write) -> None:
        self._recent.append(write)
        place = self._lineage.find(write.uid, write.owners, time.monotonic())
        if place is not None and not self._starts_afresh(write, place.rollout):
            self._show(write, place)
        elif write.may_begin and write.traceparent:
            self._begin(write)
        elif place is not None:
            self._tell(Followed(uid=write.uid, revision=write.revision))

    def _starts_afresh(self, write: _Write, rollout: Rollout) -> bool:
        """A controller that fills in the spec, or an autoscaler, is part of the rollout."""
        by_a_person = write.user == rollout.user or not write.user.startswith("system:")
        return write.uid == rollout.uid and write.may_begin and write.changes_spec and by_a_person

    def _begin(self, write: _Write) -> None:
        rollout = Rollout(write.uid, write.revision, write.user, time.monotonic() + SECONDS)
        # From the end of the write, so that it comes after the request's own spans.
        traceparent = self._span(
            "rollout", replace(write, start_ns=write.end_ns), write.traceparent
        )
        self._follow(write, rollout, traceparent)

    def _show(self, write: _Write, place: Place) -> None:
        rollout = write.shown_in = place.rollout
        rollout.spans_left -= 1
        if rollout.spans_left <= 0:
            if rollout.spans_left == 0:
                self._span("later writes are left out", write, place.traceparent)
            return
        verb, _, resource, part, *_ = write.target
        name = f"{verb} {resource}{part and f'/{part}'} by {_actor(write.user)}"
        traceparent = self._span(name, write, place.traceparent)
        if place.uid != write.uid:
            self._follow(write, rollout, traceparent)

    def _span(self, name: str, write: _Write, parent: str) -> str:
        span = self._tracing.resume(name, parent, start_ns=write.start_ns, kind="INTERNAL")
        span.update(conventions.of_target(*write.target))
        span.update({"user.name": write.user, "revision": write.revision})
        if write.traceparent and write.traceparent != parent:
            span.set("kubestage.request_trace_id", write.traceparent[3:35])
        span.end(write.end_ns)
        return span.traceparent

    def _follow(self, write: _Write, rollout: Rollout, traceparent: str) -> None:
        news = Followed(uid=write.uid, traceparent=traceparent, revision=write.revision)
        news.root_uid, news.root_revision = rollout.uid, rollout.revision
        news.root_user, news.seconds_left = rollout.user, rollout.ends - time.monotonic()
        self._tell(news)

    def _tell(self, news: Followed) -> None:
        if self._bus is not None and self._subject:
            news.sender = self._sender
            detach(self._bus.publish(self._subject, news.SerializeToString()))
        self._learn(news)

    def _hear(self, payload: bytes) -> None:
        if (news := Followed.FromString(payload)).sender != self._sender:
            self._learn(news)

    def _learn(self, news: Followed) -> None:
        self._lineage.learn(news, now := time.monotonic())
        later = (each for each in self._recent if each.revision > news.revision)
        for write in [each for each in later if news.uid == each.uid or news.uid in each.owners]:
            # It may have begun a rollout of its own, for want of this news.
            place = self._lineage.find(news.uid, (), now)
            is_new = place is not None and place.rollout is not write.shown_in
            if place is not None and is_new and not self._starts_afresh(write, place.rollout):
                self._show(write, place)

    async def keep_listening(self) -> None:
        """The subject has the store's identity in it, which can change."""
        while self._bus is not None:
            identity = self._cache.history.identity
            if identity and (subject := bus.of_store(bus.ROLLOUTS, identity)) != self._subject:
                if self._subject:
                    self._bus.unsubscribe(self._subject)
                self._bus.subscribe(subject, self._hear)
                self._subject = subject
            await asyncio.sleep(0.25)
