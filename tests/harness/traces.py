"""Reads traces back from Jaeger's query API."""

import json
import time
from typing import NamedTuple

import httpx

from tests.harness.waiting import eventually

WRITE_PATH = {"gateway", "authn", "authz", "registry", "admission"}

# Each stage exports every half second, so one stage's part can look like a whole trace.
_SETTLING_SECONDS = 1.2
_CLIENT = httpx.Client(trust_env=False, timeout=60)


def stages_of(trace):
    return {each["serviceName"] for each in trace["processes"].values()}


def find_trace(jaeger_url, text, stages=WRITE_PATH):
    """Wait for the one recent trace that mentions `text` and has spans from all of `stages`."""
    # Jaeger copies every trace that matches before it applies the limit.
    query = {"service": "admission", "limit": 50, "start": int((time.time() - 60) * 1e6)}

    def search():
        traces = _CLIENT.get(f"{jaeger_url}/api/traces", params=query).json()["data"]
        found = [t for t in traces or () if text in json.dumps(t) and stages <= stages_of(t)]
        assert len(found) == 1, [stages_of(trace) for trace in found]
        return found[0]

    return eventually(search, interval=0.25, what=f"a trace of {text}")


class Span(NamedTuple):
    id: str
    parent: str
    service: str
    name: str
    start: float
    seconds: float
    tags: dict


def _span(span, processes):
    tags = {tag["key"]: str(tag["value"]).replace("True", "true") for tag in span["tags"]}
    parent = next((link["spanID"] for link in span["references"]), "")
    service, times = processes[span["processID"]]["serviceName"], ("startTime", "duration")
    return Span(
        span["spanID"],
        parent,
        service,
        span["operationName"],
        *(span[t] / 1e6 for t in times),
        tags,
    )


class Trace:
    def __init__(self, found):
        self.id = found["traceID"].rjust(32, "0")
        self.spans = [_span(span, found["processes"]) for span in found["spans"]]
        self.services = stages_of(found)
        self._by_id = {span.id: span for span in self.spans}

    def __repr__(self):
        return "\n".join(f"{s.service}: {s.name} {s.seconds:.3f}" for s in self.spans)

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def one(self, name):
        found = self.named(name)
        assert len(found) == 1, (name, self)
        return found[0]

    def parent(self, span):
        return self._by_id.get(span.parent)

    def ancestors(self, span):
        return [parent, *self.ancestors(parent)] if (parent := self.parent(span)) else []

    @property
    def root(self):
        """Fails while a span is missing in between."""
        tops = [span for span in self.spans if not self.parent(span)]
        assert len(tops) == 1, self
        return tops[0]


def ask_jaeger(server, path, **params):
    reply = _CLIENT.get(f"{server.jaeger_url}/api/{path}", params=params)
    return reply.json()["data"] or []


def trace_of(server, trace_id, check=lambda trace: True):
    """Waits until it is one tree from the gateway, has stopped growing, and passes the check."""

    def arrived():
        asked_at, found = time.time(), ask_jaeger(server, f"traces/{trace_id}")
        assert found, f"no trace {trace_id}"
        trace = Trace(found[0])
        assert trace.root.service == "gateway" and check(trace), trace
        assert asked_at > max(span.start + span.seconds for span in trace.spans) + _SETTLING_SECONDS
        return trace

    return eventually(arrived, interval=0.2)


def search(server, service, tags, **params):
    """As the form in Jaeger's interface does."""
    asked = {"service": service, "tags": json.dumps(tags), "limit": 500, **params}
    return list(map(Trace, ask_jaeger(server, "traces", **asked)))
