"""While one user sends a heavy request, how long does another wait to renew a Lease?"""

import argparse
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bench.data import bind
from bench.figures import table
from bench.load import Load, under_way
from bench.servers import SERVERS, Subject, etcd_on, running
from tests.harness import eventually, heavy, manifest

_TIMES_THE_REFERENCE = 3
_ALWAYS_ENOUGH = 0.25
# Ten times the input, and half as much again for the noise in a short measurement.
_MOST_GROWTH = 15
_TOO_SHORT_TO_COMPARE = 0.05
_SHARES = (0.1, 1.0)
_BETWEEN_RENEWALS = 0.02
# Long enough for the change to reach every stage, whose work on it counts too.
_AFTERWARDS = 0.5
_LEASE = "/apis/coordination.k8s.io/v1/namespaces/default/leases/renewed"


@dataclass
class Trial:
    seconds: float = 0.0
    worst_renewal: float = 0.0
    failed_renewals: int = 0
    growth_mib: float = 0.0


def _renew(client: Any) -> bool:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    lease = manifest("coordination.k8s.io/v1", "Lease", "renewed", spec={"renewTime": now})
    headers = {"content-type": "application/merge-patch+json"}
    return bool(client.patch(_LEASE, json=lease, headers=headers).is_success)


def _resident_mib(subject: Subject) -> float:
    return float(sum(each.memory_info().rss for each in subject.processes.values()) / 2**20)


def _trial(subject: Subject, client: Any, build: Any, share: float) -> Trial:
    server, trial = subject.server, Trial()
    namespace = server.namespace()
    server.create(manifest("v1", "ServiceAccount", "default"), namespace)
    request = build(namespace, share)
    heavy.prepare(server, request, namespace)
    # kube-apiserver takes up a new policy within a second.
    time.sleep(1.5 if request.needs else 0)
    load = Load(
        [request.path],
        request.at_once,
        request.at_once,
        request.method,
        request.body.encode(),
        request.accept,
        {"content-type": request.content_type},
        refused=request.refused,
    )
    before = _resident_mib(subject)
    with under_way(subject, load) as result:
        last_busy = time.monotonic()
        while (began := time.monotonic()) < last_busy + _AFTERWARDS:
            trial.failed_renewals += not _renew(client)
            trial.worst_renewal = max(trial.worst_renewal, time.monotonic() - began)
            trial.growth_mib = max(trial.growth_mib, _resident_mib(subject) - before)
            last_busy = last_busy if result.is_over() else time.monotonic()
            time.sleep(_BETWEEN_RENEWALS)
    trial.seconds = result.seconds
    return trial


def _trials(name: str, scratch: Path, rows: list[str]) -> dict[str, list[Trial]]:
    with (
        etcd_on(scratch) as etcd,
        running(name, scratch, etcd, traced=False) as subject,
        subject.server.client(headers={"Authorization": "Bearer bob-token"}) as client,
    ):
        bind(subject.server, "all", "cluster-admin", "Group", "developers")
        subject.server.create(manifest("coordination.k8s.io/v1", "Lease", "renewed"), "default")
        eventually(lambda: _renew(client), what="the first renewal")
        found = {}
        for row in rows:
            found[row] = [_trial(subject, client, heavy.REQUESTS[row], each) for each in _SHARES]
            print(f"{name}: {row}: {found[row]}", file=sys.stderr)
        return found


def _row(name: str, ours: list[Trial], theirs: list[Trial]) -> tuple[list[str], bool]:
    tenth, whole = ours
    worst, their_worst = (max(each.worst_renewal for each in its) for its in (ours, theirs))
    failed = sum(each.failed_renewals for each in ours)
    is_isolated = not failed and worst <= max(_ALWAYS_ENOUGH, _TIMES_THE_REFERENCE * their_worst)
    is_linear = whole.seconds <= _MOST_GROWTH * max(tenth.seconds, _TOO_SHORT_TO_COMPARE)
    cells = [
        name,
        f"{worst * 1e3:.0f} ms{f', {failed} failed' * bool(failed)}{_missed(is_isolated)}",
        f"{their_worst * 1e3:.0f} ms",
        f"{tenth.seconds:.2f} s, {whole.seconds:.2f} s{_missed(is_linear)}",
        f"{theirs[1].seconds:.2f} s",
        f"{tenth.growth_mib:.0f}, {whole.growth_mib:.0f}",
    ]
    return cells, is_isolated and is_linear


def _missed(met: bool) -> str:
    return "" if met else ", **missed**"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.isolation", description=__doc__)
    parser.add_argument("--only", action="append", help="part of a row's name; may be repeated")
    parts = parser.parse_args().only or [""]
    if not (rows := [row for row in heavy.REQUESTS if any(part in row for part in parts)]):
        parser.error(f"no row matches; they are: {'; '.join(heavy.REQUESTS)}")
    measured = []
    for name in SERVERS:
        with tempfile.TemporaryDirectory() as scratch:
            measured.append(_trials(name, Path(scratch), rows))
    judged = [_row(row, *(each[row] for each in measured)) for row in rows]
    head = ("Beside", "Worst renewal", "kube-apiserver's", "The request: a tenth, the whole")
    print(table((*head, "kube-apiserver's", "Growth, MiB"), *(cells for cells, _ in judged)))
    return int(not all(met for _, met in judged))


if __name__ == "__main__":
    raise SystemExit(main())
