"""The limit on open files, and who loses connections when it is reached."""

import resource
import socket
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

from kubestage_gateway.http.crowding import Standing, least_missed
from tests.gateway import extra
from tests.harness import config_map
from tests.harness.stalling import dial

HARD = 160


def test_whoever_has_most_connections_loses_its_idle_and_oldest():
    standings = {
        "other's only": Standing("b", True, 0),
        "busy": Standing("a", False, 1),
        "idle long": Standing("a", True, 2),
        "idle": Standing("a", True, 3),
        "busy lately": Standing("a", False, 4),
    }
    assert least_missed(standings.items(), 3) == ["idle long", "idle", "busy"]


def test_the_fixtures_server_raises_the_soft_limit():
    script = """
import resource
from kubestage.testing import ApiServer
resource.setrlimit(resource.RLIMIT_NOFILE, (200, 900))
with ApiServer(in_process=True):
    print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "900\n"


def test_idle_connections_past_the_limit_lock_nobody_out(kubestage, gateway_with, monkeypatch):
    usual = extra.gateway_command
    limited = ["sh", "-c", f'ulimit -Sn 100 && ulimit -Hn {HARD} && exec "$@"', "sh"]
    monkeypatch.setattr(extra, "gateway_command", lambda *given: limited + usual(*given))
    gateway, namespace = gateway_with(), kubestage.namespace()
    assert resource.prlimit(gateway.process.pid, resource.RLIMIT_NOFILE) == (HARD, HARD)
    maps = f"/api/v1/namespaces/{namespace}/configmaps"
    with gateway.watch(maps) as events, ExitStack() as stack:
        for _ in range(HARD):
            # One never begins its handshake, and one never asks.
            stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(gateway.url).port)))
            stack.enter_context(dial(gateway))
        with gateway.client(headers={"Authorization": "Bearer admin-token"}) as newcomer:
            assert newcomer.post(maps, json=config_map("a")).status_code == 201
        assert next(events)["type"] == "ADDED"
    assert "ulimit -Hn" in gateway.log.read_text()
