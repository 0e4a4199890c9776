"""Load from h2load, over TLS and HTTP/2."""

import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bench.servers import USER, Subject
from kubestage.codec import JSON
from tools.programs import fetch

_STREAMS_PER_CONNECTION = 100
_UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1.0}


@dataclass(frozen=True)
class Load:
    """Requests that go through `paths` in order, and start again at the end."""

    paths: Sequence[str]
    count: int
    in_flight: int = 1
    method: str = "GET"
    body: bytes = b""
    accept: str = JSON
    headers: Mapping[str, str] = field(default_factory=dict)
    connections: int = 0
    """By default, as few as will carry `in_flight`."""
    refused: bool = False


@dataclass
class Result:
    count: int
    seconds: float = 0.0
    latencies: Sequence[float] = ()
    """In seconds."""
    body_bytes: int = 0
    cpu: Counter[str] = field(default_factory=Counter)
    is_over: Callable[[], bool] = bool


def _command(subject: Subject, load: Load, scratch: Path) -> list[str]:
    connections = load.connections or -(-load.in_flight // _STREAMS_PER_CONNECTION)
    (scratch / "uris").write_text("".join(f"{subject.server.url}{each}\n" for each in load.paths))
    headers = {":method": load.method, "authorization": f"Bearer {USER}-token"}
    headers |= {"accept": load.accept, **load.headers}
    command = [str(fetch("h2load")), f"-n{load.count}", f"-c{connections}"]
    command += [f"-m{load.in_flight // connections}", f"-i{scratch / 'uris'}"]
    command += [f"--log-file={scratch / 'log'}", *(f"-H{k}: {v}" for k, v in headers.items())]
    if load.body:
        (scratch / "body").write_bytes(load.body)
        command.append(f"-d{scratch / 'body'}")
    return command


@contextmanager
def under_way(subject: Subject, load: Load) -> Iterator[Result]:
    """Runs the load beside the block. Its result is filled in after, if each reply was as meant."""
    result = Result(load.count)
    with tempfile.TemporaryDirectory() as scratch:
        command, before = _command(subject, load, Path(scratch)), subject.cpu_seconds()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            result.is_over = lambda: process.poll() is not None
            try:
                yield result
                report = process.communicate(timeout=900)[0]
            finally:
                process.kill()
        result.cpu = subject.cpu_seconds() - before
        rows = [line.split("\t") for line in (Path(scratch) / "log").read_text().splitlines()]
    codes = Counter(row[1] for row in rows)
    totals = re.search(r"finished in ([\d.]+)(\w+),.*\((\d+)\) data", report, re.DOTALL)
    meant: tuple[str, ...] = ("413", "422") if load.refused else ("200", "201")
    # kube-apiserver can run out of time on what it should refuse.
    meant += ("504",) * (load.refused and subject.server.name == "reference")
    if totals is None or sum(codes[code] for code in meant) != load.count:
        raise RuntimeError(f"{load.method} {load.paths[0]} on {subject.server}: {codes}\n{report}")
    result.seconds, result.body_bytes = float(totals[1]) * _UNITS[totals[2]], int(totals[3])
    result.latencies = [int(row[2]) / 1e6 for row in rows]


def run(subject: Subject, load: Load) -> Result:
    with under_way(subject, load) as result:
        return result
