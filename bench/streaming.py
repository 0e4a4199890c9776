"""How much memory do the gateway and aggregator-proxy take while a large stream passes through?

python -m bench.streaming [MEGABYTES]
"""

import asyncio
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from kubestage.pki.authority import Authority
from tests.aggregation.backends import serving_tls
from tests.aggregation.kubelet import Kubelet, pod_on
from tests.harness import program, start_kubestage

_STAGES = ("gateway", "aggregator-proxy")


def _pass_through(server: Any, namespace: str, megabytes: int, websockets: str) -> None:
    """To `cat` in a pod and back, to a reader who starts late, so that every buffer fills."""
    kubectl = f"{program('kubectl')} -n {namespace} exec -i app -- cat"
    script = f"head -c {megabytes}000000 /dev/zero | {kubectl} | (sleep 3; wc -c)"
    environment = server.client_environment() | {"KUBECTL_REMOTE_COMMAND_WEBSOCKETS": websockets}
    stages = [psutil.Process(server.replicas(stage)[0]["pid"]) for stage in _STAGES]
    before = peak = [each.memory_info().rss for each in stages]
    began = time.monotonic()
    with subprocess.Popen(["sh", "-c", script], env=environment, stdout=subprocess.PIPE) as shell:
        while shell.poll() is None:
            peak = [max(most, s.memory_info().rss) for most, s in zip(peak, stages, strict=True)]
            with suppress(subprocess.TimeoutExpired):
                shell.wait(0.05)
        if (received := int(shell.communicate()[0])) != megabytes * 1_000_000:
            raise RuntimeError(f"only {received} bytes came back")
    growth = (f"{s} +{(p - b) / 1e6:.0f} MB" for s, p, b in zip(_STAGES, peak, before, strict=True))
    took = f"{megabytes} MB each way in {time.monotonic() - began:.1f} s"
    print(f"websockets={websockets}: {took}; {', '.join(growth)}", flush=True)


def main(megabytes: int) -> None:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder, start_kubestage(Path(folder)) as server:
        tls = serving_tls(Authority.create("kubelet"), Path(folder), ("127.0.0.1",))
        kubelet = asyncio.run_coroutine_threadsafe(Kubelet().start(tls), loop).result()
        with pod_on(server, kubelet) as namespace:
            for websockets in ("true", "false"):
                _pass_through(server, namespace, megabytes, websockets)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
