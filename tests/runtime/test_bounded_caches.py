"""What a client sends must not outlive its request, beyond a bound in bytes."""

import gc
import tracemalloc
from contextlib import suppress

import pytest

from kubestage.api.errors import ApiError
from kubestage.expiring import Expiring, remembered
from kubestage.testing import ApiServer
from tests.harness import eventually, manifest

LONG = 60_000


def test_a_cache_drops_its_oldest_entries_to_stay_within_its_bytes():
    cache = Expiring(most_bytes=64_000)
    for number in range(1000):
        cache.put(number, {"key": "x" * 500}, 60)
    assert 60_000 < cache.size <= 64_000
    assert (cache.get(800), bool(cache.get(999))) == (None, True)
    cache.put("x" * 2000, True, 60)
    assert cache.get("x" * 2000) is None


def test_a_replaced_entry_is_counted_once():
    cache = Expiring()
    cache.put("a", "x" * 100, 60)
    cache.put("a", "y", 0)
    assert (cache.size, cache.get("a")) == (0, None)


def test_only_short_arguments_are_remembered():
    calls = []
    note = remembered(10, longest=3)(calls.append)
    for text in ("ab", "ab", "abc", "abc"):
        note(text)
    assert calls == ["ab", "abc", "abc"]


@pytest.fixture(scope="module")
def server():
    with ApiServer(in_process=True) as started:
        yield started


def post_pod(server, metadata=None, **container):
    spec = {"containers": [{"name": "a", "image": "a", **container}]}
    pod = manifest("v1", "Pod", "a", metadata=metadata, spec=spec)
    return server.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", pod)


SENDERS = {
    "resource name": lambda server, text: post_pod(server, resources={"limits": {text: "1"}}),
    "quantity": lambda server, text: post_pod(server, resources={"limits": {"cpu": text}}),
    "image": lambda server, text: post_pod(server, image=text),
    "label": lambda server, text: post_pod(server, {"labels": {text: text}}),
    "port name": lambda server, text: post_pod(server, ports=[{"name": text, "containerPort": 1}]),
    "variable": lambda server, text: post_pod(server, env=[{"name": text}]),
    "path": lambda server, text: server.request("GET", f"/{text[:15_000]}"),
    "namespace": lambda server, text: server.request("GET", f"/api/v1/namespaces/{text[:15_000]}"),
    "selector": lambda server, text: server.request(
        "GET", f"/api/v1/pods?labelSelector={text[:15_000]}"
    ),
}


@pytest.mark.parametrize("place", SENDERS)
def test_no_stage_keeps_a_long_text(server, place):
    def send(numbers):
        for number in numbers:
            with suppress(ApiError):
                SENDERS[place](server, f"n{number}" + "x" * LONG)

    def is_little_kept():
        gc.collect()
        return tracemalloc.get_traced_memory()[0] < 200_000

    send([0])
    tracemalloc.start()
    try:
        send(range(1, 21))
        # The last connection's buffers take a moment to go.
        eventually(is_little_kept, timeout=20)
    finally:
        tracemalloc.stop()
