"""How long a test waits for its server: `python -m bench.fixture [ROUNDS]`."""

import multiprocessing
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

_OBJECTS = 10


def _kubestage() -> tuple[float, float]:
    """Seconds to a ready server, imports included, and to a clean one after a test."""
    began = time.perf_counter()
    from kubestage.testing import ApiServer

    with ApiServer() as server:
        ready, cleanings = time.perf_counter() - began, []
        for _ in range(11):
            with server.sandbox():
                cleanings.append(time.perf_counter() - began)
                namespace = server.namespace()
                for number in range(_OBJECTS):
                    obj = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": f"s{number}"}}
                    server.apply(obj, namespace)
                began = time.perf_counter()
    return ready, statistics.median(cleanings[1:])


def _reference() -> float:
    from tests.harness import program, start_reference

    for name in ("etcd", "kube-apiserver"):
        program(name)
    with tempfile.TemporaryDirectory() as directory:
        began = time.perf_counter()
        with start_reference(directory):
            return time.perf_counter() - began


def main() -> None:
    ours, theirs = [], []
    # A new interpreter each time, as a run of pytest has.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as new:
        for _ in range(int(sys.argv[1]) if sys.argv[1:] else 5):
            ours.append(new.submit(_kubestage).result())
            theirs.append(new.submit(_reference).result())
    ready, clean = map(statistics.median, zip(*ours, strict=True))
    reference = statistics.median(theirs)
    print(f"kube-apiserver and etcd ready  {reference:6.2f} s")
    print(f"the fixture ready              {ready:6.2f} s  ({ready / reference:.0%} of that)")
    print(f"clean after {_OBJECTS} objects         {clean * 1000:6.0f} ms")


if __name__ == "__main__":
    main()
