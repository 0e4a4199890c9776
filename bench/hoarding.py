"""Clients that try to make a server keep much. Each is a block in which they are at it."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from bench.figures import check
from bench.servers import USER
from tests.harness import config_map, manifest
from tests.harness.stalling import unfinished, unread

MEGABYTE = 1_000_000
_MAPS = "/api/v1/namespaces/large/configmaps"
# Longer than a stalled client is borne with.
_HOLD_SECONDS = 8


class Case(NamedTuple):
    name: str
    times: int
    run: Callable[[Any, int], AbstractContextManager[object]]
    most_mib: int
    """That all of kubestage's processes together may grow by."""


def prepare(server: Any) -> None:
    """Ten ConfigMaps of a megabyte, which have been read once."""
    for number in range(10):
        server.create(config_map(f"map-{number}", data="x" * MEGABYTE), "large")
    server.request("GET", _MAPS).ok()


def _unread(path: str) -> Callable[[Any, int], AbstractContextManager[None]]:
    @contextmanager
    def run(server: Any, count: int) -> Iterator[None]:
        with unread(server, [path] * count, USER):
            time.sleep(_HOLD_SECONDS)
            yield

    return run


@contextmanager
def _uploads(server: Any, count: int) -> Iterator[None]:
    with unfinished(server, _MAPS, count, 3 * MEGABYTE, USER):
        time.sleep(_HOLD_SECONDS / 2)
        yield


@contextmanager
def _refused_pods(server: Any, count: int) -> Iterator[None]:
    for number in range(count):
        resources = {"limits": {f"n{number}" + "x" * MEGABYTE: "1"}}
        spec = {"containers": [{"name": "a", "image": "a", "resources": resources}]}
        pod = manifest("v1", "Pod", "a", spec=spec)
        reply = server.request("POST", "/api/v1/namespaces/large/pods", pod, user=USER)
        check("a pod's refusal", reply.code, 422)
    yield


@contextmanager
def _long_paths(server: Any, count: int) -> Iterator[None]:
    for number in range(count):
        reply = server.request("GET", f"/{number}" + "x" * 15_000, user=None)
        check("a stranger's refusal", reply.code, 403)
    yield


# A user may have 128 MiB of replies or of bodies. The registry keeps as much again for unread
# lists, and a connection whose upload waits has over a megabyte in TLS's buffers.
CASES = (
    Case("unread gets of 1 MB", 500, _unread(f"{_MAPS}/map-0"), 200),
    Case("unread watches over 10 MB", 30, _unread(f"{_MAPS}?watch=true"), 200),
    Case("unread lists of 10 MB", 200, _unread(_MAPS), 300),
    Case("unfinished uploads of 3 MB", 300, _uploads, 600),
    Case("refused pods with a 1 MB resource name", 90, _refused_pods, 150),
    Case("anonymous requests for 15 KB paths", 3000, _long_paths, 20),
)
