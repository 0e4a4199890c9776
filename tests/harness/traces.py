"""Reads traces back from Jaeger's query API."""

import json

import httpx

from tests.harness.waiting import eventually

WRITE_PATH = {"gateway", "authn", "authz", "registry", "admission"}


def stages_of(trace):
    return {each["serviceName"] for each in trace["processes"].values()}


def find_trace(jaeger_url, text, stages=WRITE_PATH):
    """Wait for the one trace that mentions `text` and has spans from all of `stages`."""

    def search():
        query = {"service": "admission", "limit": 50}
        traces = httpx.get(f"{jaeger_url}/api/traces", params=query, trust_env=False).json()["data"]
        found = [t for t in traces or () if text in json.dumps(t) and stages <= stages_of(t)]
        assert len(found) == 1, [stages_of(trace) for trace in found]
        return found[0]

    return eventually(search, interval=0.25, what=f"a trace of {text}")
