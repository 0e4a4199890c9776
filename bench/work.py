"""The rows of the benchmark. Each checks that the server really did the work."""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import orjson

from bench.load import Load, Result, run, under_way
from bench.objects import pod
from bench.servers import Subject
from kubestage import codec
from kubestage.api.objects import Object
from kubestage.codec import JSON, PROTOBUF

IN_FLIGHT = 64
_ENCODINGS = {"JSON": JSON, "protobuf": PROTOBUF}
_RARE = 5
_EVENTS = 100


@dataclass(frozen=True)
class Sizes:
    pods: int
    requests: int
    watchers: int


@dataclass(frozen=True)
class Figure:
    row: str
    value: float
    unit: str
    """More is better for `req/s`, and less for any other."""
    cpu_per_request: Counter[str] = field(default_factory=Counter)


def _check(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise RuntimeError(f"{what}: found {found}, not {wanted}")


def _throughput(row: str, result: Result) -> Figure:
    each = Counter({name: round(used / result.count * 1e6) for name, used in result.cpu.items()})
    return Figure(row, result.count / result.seconds, "req/s", each)


def _latencies(row: str, result: Result) -> Iterator[Figure]:
    for name, share in (("p50", 0.5), ("p99", 0.99)):
        yield Figure(f"{row}, {name}", result.percentile(share) * 1e3, "ms")


class Work:
    def __init__(self, subject: Subject, sizes: Sizes) -> None:
        self._subject = subject
        self._server = subject.server
        self._sizes = sizes
        self._rounds = itertools.count()
        self._listed = self._new_namespace()
        self._create(self._listed, sizes.pods - _RARE, IN_FLIGHT, JSON)
        for number in range(_RARE):
            self._server.request(
                "POST", self._listed, pod(f"rare-{number}", "node-2", rare="1")
            ).ok()
        # h2load sends one body, so updates go to pods of one name in many namespaces.
        self._namesakes = [self._new_namespace() + "/web" for _ in range(sizes.requests // 8)]
        for path in self._namesakes:
            self._server.request("POST", path.removesuffix("/web"), self._plain_pod()).ok()

    def _new_namespace(self) -> str:
        base = f"/api/v1/namespaces/{self._server.namespace()}"
        self._server.request(
            "POST", f"{base}/serviceaccounts", {"metadata": {"name": "default"}}
        ).ok()
        return f"{base}/pods"

    def _plain_pod(self) -> Object:
        obj = pod("web")
        # The token's volume has a random name, which one body could not repeat.
        obj["spec"]["automountServiceAccountToken"] = False
        return obj

    def _create(self, path: str, count: int, in_flight: int, media_type: str) -> Result:
        body, sent = codec.encode(pod(), media_type), {"content-type": media_type}
        result = run(self._subject, Load([path], count, in_flight, "POST", body, media_type, sent))
        left = self._server.request("GET", path, params={"limit": 1}).ok()["metadata"]
        _check("pods created", left["remainingItemCount"] + 1, count)
        return result

    def gets(self) -> Iterator[Figure]:
        paths, count = [f"{self._listed}/rare-0"], self._sizes.requests
        for name, media_type in _ENCODINGS.items():
            one = self._server.request("GET", paths[0], headers={"Accept": media_type}).content
            result = run(self._subject, Load(paths, 4 * count, IN_FLIGHT, accept=media_type))
            _check("bytes of gets", result.body_bytes, len(one) * result.count)
            yield _throughput(f"get, {name}", result)
        yield from _latencies("one get at a time", run(self._subject, Load(paths, count // 4)))

    def creates(self) -> Iterator[Figure]:
        count = self._sizes.requests
        for name, media_type in _ENCODINGS.items():
            result = self._create(self._new_namespace(), count // 2, IN_FLIGHT, media_type)
            yield _throughput(f"create, {name}", result)
        result = self._create(self._new_namespace(), count // 8, 1, JSON)
        yield from _latencies("one create at a time", result)

    def updates(self) -> Iterator[Figure]:
        stored = self._server.request("GET", self._namesakes[0]).ok()
        kinds: tuple[tuple[str, str, str, Object], ...] = (
            ("update", "PUT", JSON, self._plain_pod() | {"spec": stored["spec"]}),
            ("patch", "PATCH", "application/strategic-merge-patch+json", {"metadata": {}}),
            ("apply", "PATCH", "application/apply-patch+yaml", self._plain_pod()),
        )
        for row, method, media_type, obj in kinds:
            mark = obj["metadata"].setdefault("annotations", {})["round"] = str(next(self._rounds))
            query = "?fieldManager=bench&force=true" if row == "apply" else ""
            paths, sent = [path + query for path in self._namesakes], {"content-type": media_type}
            load = Load(paths, len(paths), IN_FLIGHT, method, orjson.dumps(obj), JSON, sent)
            result = run(self._subject, load)
            last = self._server.request("GET", self._namesakes[-1]).ok()
            _check(row, last["metadata"]["annotations"].get("round"), mark)
            yield _throughput(f"{row}, JSON", result)

    def lists(self) -> Iterator[Figure]:
        def timed(row: str, query: str, items: int, media_type: str, **headers: str) -> Figure:
            path = self._listed + query
            reply = self._server.request("GET", path, headers={"Accept": media_type, **headers})
            _check(row, len(codec.parse(reply.content, media_type).value["items"]), items)
            count = 3 if items > _RARE else 30
            result = run(self._subject, Load([path], count, accept=media_type, headers=headers))
            return Figure(row, result.percentile(0.5) * 1e3, "ms")

        pods = self._sizes.pods
        for name, media_type in _ENCODINGS.items():
            yield timed(f"list {pods:,} pods, {name}", "", pods, media_type)
        yield timed(f"list {pods:,} pods, gzip", "", pods, JSON, **{"accept-encoding": "gzip"})
        yield timed(f"list {_RARE} of them by label", "?labelSelector=rare", _RARE, JSON)
        yield timed(
            f"list {_RARE} of them by node", "?fieldSelector=spec.nodeName=node-2", _RARE, JSON
        )

    def watches(self) -> Iterator[Figure]:
        path, watchers = self._new_namespace(), self._sizes.watchers
        created = self._server.request("POST", path, pod("web")).ok()
        since = created["metadata"]["resourceVersion"]
        settle, window = 2 + watchers // 250, 10 + watchers // 200
        query = f"?watch=true&resourceVersion={since}&timeoutSeconds={settle + window}"
        with under_way(self._subject, Load([path + query], watchers, watchers)) as result:
            time.sleep(settle)
            before = self._subject.cpu_seconds()
            delays, size = self._write_and_watch(path, since)
            used = (self._subject.cpu_seconds() - before).total()
        _check("every watcher got every event", result.body_bytes >= watchers * size, True)
        row = f"one write to {watchers:,} watchers"
        yield Figure(f"{row}, CPU per event", used / (watchers * _EVENTS) * 1e6, "µs")
        yield Figure(f"{row}, p99", sorted(delays)[-2] * 1e3, "ms")

    def _write_and_watch(self, path: str, since: str) -> tuple[list[float], int]:
        """How long each write took to reach one more watcher, and the bytes that it got."""
        sent: list[float] = []
        delays: list[float] = []
        sizes: list[int] = []
        query = {"watch": "true", "resourceVersion": since}
        with self._server.stream("GET", path, params=query) as response:

            def read() -> None:
                for number, line in zip(range(_EVENTS), response.iter_lines(), strict=False):
                    delays.append(time.monotonic() - sent[number])
                    sizes.append(len(line))

            reader = threading.Thread(target=read, daemon=True)
            reader.start()
            for number in range(_EVENTS):
                sent.append(time.monotonic())
                patch = {"metadata": {"annotations": {"write": str(number)}}}
                merge = "application/merge-patch+json"
                self._server.request("PATCH", f"{path}/web", patch, content_type=merge).ok()
                time.sleep(max(0, sent[-1] + 0.08 - time.monotonic()))
            reader.join(60)
        _check("events", len(delays), _EVENTS)
        return delays, sum(sizes)

    def footprint(self) -> Iterator[Figure]:
        yield Figure("memory after all that", self._subject.resident_bytes() / 2**20, "MiB")
        yield Figure("start to ready", self._subject.start_seconds, "s")
