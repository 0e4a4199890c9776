"""`kubestage top` names whatever is saturated."""

import json
import os
import pty
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

from kubestage import STAGES
from kubestage.pb.load_pb2 import Vitals, Wait
from kubestage_gateway.top.summary import summary
from tests.access.asking import binding, role
from tests.admission import hooks as hook_module
from tests.harness import eventually, heavy
from tests.harness.stalling import dial
from tests.tracing.setting import create, hooked, stopped

TOP = (sys.executable, "-m", "kubestage", "top")


def top(server, *arguments, user=None):
    environment = server.client_environment(user)
    return subprocess.run([*TOP, *arguments], env=environment, capture_output=True, text=True)


@contextmanager
def repeating(work, clients):
    done = Event()

    def repeat():
        while not done.is_set():
            work()

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(repeat) for _ in range(clients)]
        try:
            yield
        finally:
            done.set()
        for each in running:
            each.result()


def assert_named(server, limit, words):
    def answer():
        found = server.request("GET", "/debug/top").ok()
        assert found["limit"] == limit and words in found["advice"], found
        return found

    return eventually(answer, interval=1.0)


def test_it_lists_every_replica_and_needs_a_right_of_its_own(unsampled):
    refused = top(unsampled, user="bob")
    assert refused.returncode == 1 and 'cannot get path "/debug/top"' in refused.stderr
    allowing = {"verbs": ["get"], "nonResourceURLs": ["/debug/top"]}
    unsampled.create(role("top", allowing, kind="ClusterRole"))
    unsampled.create(binding("top", "ClusterRole/top", "User/bob", kind="ClusterRoleBinding"))

    def everyone():
        answer = json.loads(top(unsampled, "-o", "json", user="bob").stdout or "{}")
        assert len(answer.get("replicas", ())) == len(STAGES) + 1
        replicas = {row["name"]: row["replicas"] for row in answer["stages"]}
        assert replicas == dict.fromkeys(STAGES, 1) | {"registry": 2}
        return answer

    # Each replica's vitals are up to a period old, and so may be from before its peers were up.
    assert all(0 < row["cpu"] <= 2 for row in eventually(everyone, interval=0.5)["stages"])


def test_on_a_terminal_it_refreshes(unsampled):
    ours, theirs = pty.openpty()
    command, shown = [*TOP, "--interval=0.05"], b""
    with subprocess.Popen(command, env=unsampled.client_environment(), stdout=theirs) as process:
        while shown.count(b"\x1b[2JNAME") < 3:
            shown += os.read(ours, 65536)
        process.terminate()
    os.close(ours), os.close(theirs)
    assert b"LOOP LAG" in shown and b"aggregator-proxy" in shown


@pytest.mark.parametrize(
    ("stage", "build"), [("admission", heavy.costly_policy), ("registry", heavy.costly_rules)]
)
def test_a_stage_that_evaluates_costly_rules_is_named(unsampled, stage, build):
    namespace = unsampled.namespace()
    heavy.prepare(unsampled, request := build(namespace, 0.1), namespace)
    with repeating(lambda: unsampled.request("POST", request.path, request.body), 4):
        assert_named(unsampled, stage, f"Scale {stage}")


def test_a_flooded_gateway_is_named(unsampled):
    request = b"GET /version HTTP/1.1\r\nhost: a\r\nauthorization: Bearer admin-token\r\n\r\n"

    def flood():
        with dial(unsampled) as wire:
            wire.sendall(request * 99 + request.replace(b"host", b"connection: close\r\nhost"))
            while wire.recv(1 << 16):
                pass

    with repeating(flood, 24):
        assert_named(unsampled, "gateway", "Scale gateway")


def test_a_slow_webhook_is_named(unsampled, hooks, monkeypatch):
    monkeypatch.setitem(hook_module.RESPONSES, "slow", lambda *_: time.sleep(0.3) or {})
    with hooked(unsampled, hooks, "slow") as path, repeating(lambda: create(unsampled, path), 4):
        assert_named(unsampled, "webhook hook-0.example.com", "More replicas will not help")


def test_so_is_a_slow_etcd(unsampled):
    path = f"/api/v1/namespaces/{unsampled.namespace()}/configmaps"

    def hold_etcd_back():
        with stopped(unsampled, "etcd"):
            time.sleep(0.15)
        time.sleep(0.02)

    with repeating(hold_etcd_back, 1), repeating(lambda: create(unsampled, path), 4):
        assert_named(unsampled, "etcd", "The limit is etcd")


def cluster(**changed):
    return [Vitals(stage=s, ready=True, **{"cpu": 0.02} | changed.get(s, {})) for s in STAGES]


def test_the_advice_for_figures_that_could_mislead():
    assert summary(cluster())["advice"] == "Nothing needs scaling."
    # A throttled registry is slow to read what etcd answers at once.
    waits = {"etcd": Wait(calls_per_second=100, waiting=9), "registry": Wait(waiting=3)}
    throttled = {"cpu": 0.1, "loop_lag_seconds": 0.04, "waits": waits, "calls_per_second": 100}
    assert "a core to itself" in summary(cluster(registry=throttled))["advice"]
    second = Vitals(stage="gateway", replica="b", ready=True, cpu=0.9)
    assert summary([*cluster(), second])["advice"].startswith("One replica of gateway")
    stale = Vitals(stage="authz", ready=True, cpu=0.9, age_seconds=4)
    assert summary([*cluster(), stale])["limit"] == ""
