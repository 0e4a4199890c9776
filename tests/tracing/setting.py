"""What the tests of traces do to a cluster."""

import json
import os
import signal
import time
from contextlib import contextmanager
from threading import Timer

from tests.admission.test_webhooks import VALIDATING, hook, install
from tests.harness import config_map
from tests.harness.steps import Play

FORCE = {"X-Kubestage-Trace": "true"}
ISSUER = "https://127.0.0.1:1/realm"
SLOW_SECONDS = 1
"""Above the default, so that a busy machine makes few other requests slow."""


@contextmanager
def hooked(server, hooks, behaviour, **fields):
    """Gives the path of ConfigMaps in a namespace where that webhook judges them."""
    play = Play(server)
    remove = install(play, hooks, VALIDATING, [hook(behaviour, **fields)])
    try:
        yield f"/api/v1/namespaces/{play.namespace}/configmaps"
    finally:
        play.run([remove])


def create(server, path, **options):
    return server.request("POST", path, config_map(f"a{time.monotonic_ns()}"), **options)


def _signal(server, stage, number):
    for replica in server.replicas(stage):
        os.kill(replica["pid"], number)


@contextmanager
def stopped(server, stage, seconds=60):
    """Until the block ends, or for that long."""
    _signal(server, stage, signal.SIGSTOP)
    (timer := Timer(seconds, _signal, (server, stage, signal.SIGCONT))).start()
    try:
        yield
    finally:
        timer.cancel()
        _signal(server, stage, signal.SIGCONT)


def logged(server, stage, **fields):
    """The stage's log lines that have these values."""
    texts = (log.read_text() for log in (server.directory / "logs").glob(f"{stage}*.log"))
    lines = (json.loads(line) for text in texts for line in text.splitlines() if line[-1:] == "}")
    return [line for line in lines if fields.items() <= line.items()]
