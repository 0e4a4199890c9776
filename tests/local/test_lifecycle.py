"""One directory, through `up --detach`, a crash, `down`, `up`, Ctrl-C and a killed supervisor."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from kubestage import STAGES
from kubestage.local.ports import free_port
from kubestage.local.state import ClusterDir
from tests.harness import Server, eventually, program

UP = [sys.executable, "-m", "kubestage", "up"]


@pytest.fixture
def cluster(tmp_path):
    for name in ("etcd", "nats-server", "jaeger-all-in-one", "kube-controller-manager"):
        program(name)
    program("kube-scheduler")
    server = Server("kubestage", tmp_path, f"https://127.0.0.1:{free_port()}")
    yield server
    server.command("down")


def up_command(cluster, *flags):
    return [*UP, "--dir", cluster.directory, "--port", cluster.url.rpartition(":")[2], *flags]


def family(cluster):
    supervisor = psutil.Process(ClusterDir(cluster.directory).state()["pid"])
    return [supervisor, *supervisor.children(recursive=True)]


def assert_all_end(processes):
    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(lambda: all(map(has_ended, processes)), what="the end of every process")


def status(cluster):
    return {row["stage"]: row for row in json.loads(cluster.command("status", "-o", "json"))}


@pytest.mark.long
def test_a_cluster_runs_recovers_stops_and_keeps_its_objects(cluster):
    started = subprocess.run(up_command(cluster, "--detach"), capture_output=True, text=True)
    assert started.returncode == 0, started.stderr
    assert f"export KUBECONFIG={cluster.kubeconfig}" in started.stdout
    assert f"Traces: {cluster.jaeger_url}" in started.stdout
    rows = status(cluster)
    assert set(rows) == {*STAGES, "etcd", "nats", "jaeger"} | {
        "kube-controller-manager",
        "kube-scheduler",
    }
    assert all(row["ready"] for row in rows.values())

    # Three things that only work with controllers.
    cluster.kubectl("run", "web", "--image=nginx")
    cluster.kubectl("create", "namespace", "brief")
    cluster.kubectl("delete", "namespace", "brief", "--wait=false")
    view = ("get", "clusterrole", "view", "-o", "jsonpath={.rules[*].resources}")
    eventually(lambda: "pods" in cluster.kubectl(*view).stdout, interval=0.5)

    os.kill(rows["authz"]["pid"], signal.SIGKILL)
    eventually(lambda: (row := status(cluster)["authz"])["restarts"] == 1 and row["ready"])
    eventually(lambda: "brief" not in cluster.kubectl("get", "namespaces").stdout, interval=0.5)

    everything = ("get", "pods,services,serviceaccounts,clusterroles,namespaces", "-A", "-o")
    uids = "jsonpath={.items[*].metadata.uid}"
    before, processes = cluster.kubectl(*everything, uids).stdout, family(cluster)
    cluster.command("down")
    assert_all_end(processes)

    again = up_command(cluster, "--controllers=none")
    with subprocess.Popen(again, stdout=subprocess.PIPE, text=True, process_group=0) as terminal:
        try:
            assert "Press Ctrl-C to stop.\n" in terminal.stdout
            assert set(before.split()) <= set(cluster.kubectl(*everything, uids).stdout.split())
            processes = family(cluster)
        finally:
            os.killpg(terminal.pid, signal.SIGINT)
    assert terminal.returncode == 0
    assert_all_end(processes)


def test_nothing_outlives_a_killed_supervisor(cluster):
    with subprocess.Popen(up_command(cluster), stdout=subprocess.PIPE, text=True) as supervisor:
        try:
            assert "Starting the stages\n" in supervisor.stdout
            eventually(lambda: cluster.replicas("aggregator-proxy"))
            processes = family(cluster)
        finally:
            supervisor.kill()
    assert len(processes) > len(STAGES)
    assert_all_end(processes)
    assert "No cluster is running" in cluster.command("down")
