"""No heavy request keeps the event loop for long. Work is counted in calls, and not timed."""

import asyncio
import sys
import threading
from contextlib import contextmanager

import httpx
import pytest

from kubestage import offloop
from kubestage.testing import ApiServer
from tests.harness import heavy

# Some tens of milliseconds. The smallest of these requests makes several times as many.
MOST_CALLS = 40_000
SHARES = {
    heavy.many_rules: 0.1,
    heavy.first_use_of_rules: 0.1,
    heavy.large_schema: 0.05,
    heavy.large_yaml: 0.05,
    heavy.many_containers: 0.2,
    heavy.wide_table: 0.02,
}


@pytest.fixture(scope="module")
def server():
    with ApiServer(in_process=True) as started:
        # The first page sets up the gateway's routes.
        httpx.get(f"{started.url}/version", verify=started.ssl_context, trust_env=False)
        yield started


@contextmanager
def calls_in_each_turn(loop):
    turns, going = [0], True

    def count(frame, event, argument):
        turns[-1] += event in ("call", "c_call")

    async def tick():
        sys.setprofile(count)
        try:
            while going:
                turns.append(0)
                await asyncio.sleep(0.001)
        finally:
            sys.setprofile(None)

    ticking = asyncio.run_coroutine_threadsafe(tick(), loop)
    try:
        yield turns
    finally:
        going = False
        ticking.result()


def prepared(server, build, share):
    namespace = server.namespace()
    request = build(namespace, share)
    for obj in request.needs:
        server.apply(obj, namespace)
    # This returns once every mirror has what was made.
    with server.sandbox():
        return request


def send(server, request, **options):
    headers = {"content-type": request.content_type, "accept": request.accept}
    with httpx.Client(verify=server.ssl_context, trust_env=False, timeout=120) as client:
        url = httpx.URL(server.url + request.path).copy_merge_params(options)
        return client.request(request.method, url, content=request.body, headers=headers)


@pytest.mark.parametrize("build", heavy.REQUESTS.values(), ids=lambda build: build.__name__)
def test_a_heavy_request_leaves_the_loop_free(server, build):
    request = prepared(server, build, SHARES.get(build, 0.1))
    with calls_in_each_turn(server._host.stages._loop) as turns:
        reply = send(server, request)
    assert reply.status_code in ((422,) if request.refused else (200, 201)), reply.text[:500]
    assert max(turns) < MOST_CALLS


@pytest.mark.parametrize("build", [heavy.costly_rules, heavy.costly_policy])
def test_an_expression_stops_at_its_deadline(server, build, monkeypatch):
    request, unwound = prepared(server, build, 1.0), threading.Event()
    checkpoint = offloop.Job.checkpoint

    def never_on_time(job):
        try:
            while True:
                checkpoint(job)
        except BaseException:
            unwound.set()
            raise

    assert send(server, prepared(server, build, 0.1)).is_success
    monkeypatch.setattr(offloop.Job, "checkpoint", never_on_time)
    assert send(server, request, timeout="500ms").status_code == 504
    assert unwound.wait(60)
