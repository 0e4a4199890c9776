"""Replicas that get the processor only now and then slow requests down, and fail none."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, takewhile
from threading import Event

from kubestage.mirror import STALE_AFTER
from tests.harness import config_map


@contextmanager
def paused(server, stages):
    pids = [each["pid"] for stage in stages for each in server.replicas(stage)]
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def test_nobody_is_failed_by_a_starved_replica_or_a_starved_caller(kubestage):
    path = kubestage.path(config_map(), kubestage.namespace(), named=False)
    over = Event()

    def keep(request):
        return [request(number).code for number in takewhile(lambda _: not over.is_set(), count())]

    with kubestage.watch(path) as events, ThreadPoolExecutor() as clients:
        writes = clients.submit(
            keep, lambda n: kubestage.request("POST", path, config_map(f"m{n}"))
        )
        # A refusal needs a mirror that has caught up.
        refusals = clients.submit(keep, lambda _: kubestage.request("GET", path, user="bob"))
        try:
            for stage in ["authz", "registry"] * 2:
                time.sleep(0.05)
                with paused(kubestage, [stage]):
                    time.sleep(0.3)
            # The callers stop with questions unanswered, for longer than a mirror stays fresh.
            with paused(kubestage, ["registry"]):
                time.sleep(0.2)
                with paused(kubestage, ["gateway", "authn", "authz", "admission"]):
                    time.sleep(STALE_AFTER)
            time.sleep(0.3)
        finally:
            over.set()
        assert (set(writes.result()), set(refusals.result())) == ({201}, {403})
        for number in range(len(writes.result())):
            event = next(events)
            assert (event["type"], event["object"]["metadata"]["name"]) == ("ADDED", f"m{number}")
