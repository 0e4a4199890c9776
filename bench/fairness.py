"""While one user floods, how much slower is another, and does a leader keep its Lease?

python -m bench.fairness [--seats 600,8] [--seconds 15] [--servers kubestage,reference]
"""

import argparse
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bench.data import bind
from kubestage.pki.authority import pair_files
from tests.harness import config_map, eventually, manifest, start_kubestage, start_reference
from tools.programs import fetch

TARGET_RATIO = 3.0
# kube-scheduler's own settings: it tries every 2 s, and gives up its Lease after 10.
_RETRY_SECONDS, _RENEW_DEADLINE = 2.0, 10.0
_LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-scheduler"
_OBJECT = "/api/v1/namespaces/default/configmaps/wanted"
_FLOOD = ("-c2", "-m100")
_SETTLE_SECONDS = 3.0


def _prepare(server: Any) -> None:
    bind(server, "all", "cluster-admin", "Group", "developers")
    server.create(config_map("wanted", data="x" * 4000), "default")
    server.create(manifest("coordination.k8s.io/v1", "Lease", "kube-scheduler"), "kube-system")


def _p99(server: Any, seconds: float) -> float:
    """Of a user who asks for one object at a time, fifty times a second."""
    latencies = []
    with server.client(headers={"Authorization": "Bearer bob-token"}) as client:
        eventually(lambda: client.get(_OBJECT).is_success, what="bob's right")
        end = time.monotonic() + seconds
        while (began := time.monotonic()) < end:
            client.get(_OBJECT).raise_for_status()
            latencies.append(time.monotonic() - began)
            time.sleep(0.02)
    return float(sorted(latencies)[int(0.99 * len(latencies))])


def _longest_without_renewal(server: Any, stop: threading.Event) -> float:
    longest, renewed = 0.0, time.monotonic()
    with server.client(certificate=pair_files(server.pki.root / "kube-scheduler/client")) as client:
        while not stop.wait(_RETRY_SECONDS):
            lease = client.get(_LEASE).json()
            lease["spec"] = {"renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
            if client.put(_LEASE, json=lease).is_success:
                longest, renewed = max(longest, time.monotonic() - renewed), time.monotonic()
    return max(longest, time.monotonic() - renewed)


def _flood(server: Any, seconds: float) -> subprocess.Popen[str]:
    command = [str(fetch("h2load")), *_FLOOD, f"-D{round(seconds)}"]
    command += ["-Hauthorization: Bearer alice-token", server.url + _OBJECT]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def _served(flood: subprocess.Popen[str]) -> str:
    """Waits for its end."""
    report = flood.communicate()[0]
    found = re.search(r"finished in ([\d.]+)s.*codes: (\d+) 2xx.* (\d+) 4xx", report, re.DOTALL)
    if found is None:
        raise RuntimeError(f"h2load failed: {report}")
    return f"{int(found[2]) / float(found[1]):,.0f} a second ({found[3]} refused)"


def _measure(server: Any, seats: int, seconds: float) -> bool:
    _prepare(server)
    _p99(server, _SETTLE_SECONDS)
    quiet, stop = _p99(server, seconds), threading.Event()
    with _flood(server, seconds + _SETTLE_SECONDS + 1) as flood, ThreadPoolExecutor() as pool:
        leader = pool.submit(_longest_without_renewal, server, stop)
        try:
            time.sleep(_SETTLE_SECONDS)
            flooded = _p99(server, seconds)
        finally:
            stop.set()
        beside = _served(flood)
    with _flood(server, seconds / 2) as flood:
        alone = _served(flood)
    gap, ratio = leader.result(), flooded / quiet
    met = ratio <= TARGET_RATIO and gap < _RENEW_DEADLINE
    print(
        f"{server.name:10} {seats:4} seats: p99 {quiet * 1e3:.1f} ms quiet, {flooded * 1e3:.1f} ms "
        f"flooded ({ratio:.1f}x); Lease renewed within {gap:.1f} s; "
        f"{'met' if met else 'MISSED'}; the flood got {beside}, and {alone} alone",
        flush=True,
    )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seats", default="600,8", help="the two in-flight limits, added up")
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--servers", default="kubestage,reference")
    options = parser.parse_args()
    starters: dict[str, Callable[..., Any]] = {
        "kubestage": start_kubestage,
        "reference": start_reference,
    }
    missed = False
    for seats in map(int, options.seats.split(",")):
        flags = (f"--max-requests-inflight={seats}", "--max-mutating-requests-inflight=0")
        for name in options.servers.split(","):
            with (
                tempfile.TemporaryDirectory() as folder,
                starters[name](Path(folder), *flags) as server,
            ):
                missed |= not _measure(server, seats, options.seconds) and name == "kubestage"
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
