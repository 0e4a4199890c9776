"""Requests for one object. Each row checks that the server really did the work."""

import itertools
from collections import Counter
from collections.abc import Iterator

from bench.data import PODS, SHOPS, name_of, new_namespace
from bench.figures import RATE, Figure, check, percentile
from bench.load import Load, Result, run
from bench.objects import pod, shop
from bench.servers import Subject
from kubestage import codec
from kubestage.api.objects import Object
from kubestage.codec import JSON, PROTOBUF

IN_FLIGHT = 64
ENCODINGS = {"JSON": JSON, "protobuf": PROTOBUF}

_DIFFERENT_PODS = 1000
_LATENCY_TARGET = 0.5
_GET_TARGETS = {JSON: 1.8, PROTOBUF: 1.5}


def _throughput(row: str, result: Result, target: float) -> Figure:
    each = Counter({name: round(used / result.count * 1e6) for name, used in result.cpu.items()})
    return Figure(row, result.count / result.seconds, RATE, target, each)


def _latencies(row: str, result: Result) -> Iterator[Figure]:
    for name, share in (("p50", 0.5), ("p99", 0.99)):
        milliseconds = percentile(result.latencies, share) * 1e3
        yield Figure(f"{row}, {name}", milliseconds, "ms", _LATENCY_TARGET)


def _plain_pod() -> Object:
    obj = pod("web")
    # The token's volume has a random name, which one body could not repeat.
    obj["spec"]["automountServiceAccountToken"] = False
    return obj


class Requests:
    def __init__(self, subject: Subject, count: int, pods: int) -> None:
        self._subject = subject
        self._server = subject.server
        self._count = count
        self._paths = [f"{PODS}/{name_of(each)}" for each in range(min(pods, _DIFFERENT_PODS))]
        self._rounds = itertools.count()
        self._namesakes: list[str] = []

    def _elsewhere(self, path: str) -> str:
        return path.replace("/shop/", f"/{new_namespace(self._server)}/")

    def gets(self) -> Iterator[Figure]:
        for name, media_type in ENCODINGS.items():
            sent = {"Accept": media_type}
            size = sum(
                len(self._server.request("GET", p, headers=sent).content) for p in self._paths
            )
            rounds = max(1, 8 * self._count // len(self._paths))
            load = Load(self._paths, rounds * len(self._paths), IN_FLIGHT, accept=media_type)
            result = run(self._subject, load)
            check("bytes of gets", result.body_bytes, size * rounds)
            yield _throughput(f"get, {name}", result, _GET_TARGETS[media_type])
        yield from self.lone_gets()

    def lone_gets(self) -> Iterator[Figure]:
        result = run(self._subject, Load(self._paths, self._count))
        yield from _latencies("one get at a time", result)

    def _create(self, path: str, obj: Object, count: int, in_flight: int, form: str) -> Result:
        path, body, sent = self._elsewhere(path), codec.encode(obj, form), {"content-type": form}
        result = run(self._subject, Load([path], count, in_flight, "POST", body, form, sent))
        left = self._server.request("GET", path, params={"limit": 1}).ok()["metadata"]
        check("objects created", left["remainingItemCount"] + 1, count)
        return result

    def creates(self) -> Iterator[Figure]:
        for name, media_type in ENCODINGS.items():
            result = self._create(PODS, pod(), self._count, IN_FLIGHT, media_type)
            yield _throughput(f"create, {name}", result, 1)
        result = self._create(SHOPS, shop(), self._count, IN_FLIGHT, JSON)
        yield _throughput("create a custom resource", result, 1.5)
        yield from self.lone_creates()

    def lone_creates(self) -> Iterator[Figure]:
        result = self._create(PODS, pod(), self._count // 4, 1, JSON)
        yield from _latencies("one create at a time", result)

    def updates(self) -> Iterator[Figure]:
        # h2load sends one body, so updates go to pods of one name in many namespaces.
        while len(self._namesakes) < self._count // 2:
            self._server.request("POST", path := self._elsewhere(PODS), _plain_pod()).ok()
            self._namesakes.append(f"{path}/web")
        stored = self._server.request("GET", self._namesakes[0]).ok()
        whole = _plain_pod() | {"spec": stored["spec"]}
        kinds: tuple[tuple[str, str, str, str, Object], ...] = (
            ("update, JSON", "PUT", JSON, JSON, whole),
            ("update, protobuf", "PUT", PROTOBUF, PROTOBUF, whole),
            ("patch", "PATCH", "application/strategic-merge-patch+json", JSON, {"metadata": {}}),
            ("apply", "PATCH", "application/apply-patch+yaml", JSON, _plain_pod()),
        )
        for row, method, media_type, form, obj in kinds:
            mark = obj["metadata"].setdefault("annotations", {})["round"] = str(next(self._rounds))
            query = "?fieldManager=bench&force=true" if row == "apply" else ""
            paths, sent = [path + query for path in self._namesakes], {"content-type": media_type}
            load = Load(paths, len(paths), IN_FLIGHT, method, codec.encode(obj, form), form, sent)
            result = run(self._subject, load)
            last = self._server.request("GET", self._namesakes[-1]).ok()
            check(row, last["metadata"]["annotations"].get("round"), mark)
            yield _throughput(row, result, 1.5)
