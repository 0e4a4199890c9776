"""The README's path for a newcomer, from `make up` on, with the programs that it installs."""

import os
import re
import shlex
import subprocess
from types import SimpleNamespace

from kubestage.local.processes import ProcessGroup
from tests.harness import eventually
from tests.harness.traces import search
from tests.manual.pages import FIRST_MINUTES, ROOT, masked, prose

PLAIN = {"PATH": os.defpath}


def test_the_first_minutes_run_as_written(tmp_path):
    log, where = tmp_path / "up.log", f"--dir={shlex.quote(str(tmp_path / 'cluster'))}"
    home = {name: os.environ[name] for name in ("HOME", "XDG_CACHE_HOME") if name in os.environ}
    reader = PLAIN | home | {"KUBECACHEDIR": str(tmp_path / "cache")}
    make = ["make", f"--directory={ROOT}"]
    with ProcessGroup() as group:
        up = group.start([*make, "up", f"ARGS={where} --port=0"], log, reader)
        try:
            eventually(lambda: "Ctrl-C" in log.read_text() or up.poll() is not None, timeout=120)
            assert up.poll() is None, log.read_text()
            exports = re.findall(r"export .*", log.read_text())
            for block in FIRST_MINUTES:
                script = "\n".join([*exports, *block.commands])
                ran = subprocess.run(
                    ["bash", "-c", script], cwd=ROOT, env=reader, capture_output=True, text=True
                )
                assert (masked(ran.stdout), ran.stderr) == (masked(block.output), "")
            find_the_rollout(re.search(r"Traces: (\S+)", log.read_text())[1])
        finally:
            subprocess.run([*make, "down", f"ARGS={where}"], env=reader)
        assert up.wait() == 0


def find_the_rollout(jaeger_url):
    tags = re.search(r"service `gateway` with the tags `(.*?)`", prose(ROOT / "README.md"))[1]
    wanted = dict(tag.split("=") for tag in tags.split())

    def has_both_pods():
        (trace,) = search(SimpleNamespace(jaeger_url=jaeger_url), "gateway", wanted)
        assert len(trace.named("create pods by replicaset-controller")) == 2, trace
        assert any("pods/status" in span.name for span in trace.spans), trace
        return True

    eventually(lambda: search(SimpleNamespace(jaeger_url=jaeger_url), "gateway", wanted))
    eventually(has_both_pods)
