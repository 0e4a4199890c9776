"""The manual's steps for Kubernetes, with the small overlay and every component."""

import asyncio
import json
import re
import subprocess
from contextlib import contextmanager

import pytest
import yaml

from kubestage import STAGES
from kubestage.pki.authority import load_certificates
from tests.aggregation.test_nodes import running
from tests.cluster import servers
from tests.cluster.hosted import NAMESPACE, STAGE_WORKLOADS, Hosted
from tests.cluster.policies import OUTSIDE, End, Policies, recording
from tests.compose.manual import run_block
from tests.deploy import checks
from tests.harness import eventually, manifest, program
from tests.harness.prometheus import FOLDER, scraped_apps, start_prometheus

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture(scope="module")
def calls(host):
    with recording(host) as calls:
        yield calls


@pytest.fixture(scope="module")
def hosted(host, calls):
    (hosted := Hosted(host)).deploy()
    hosted.certs("renew")
    yield hosted
    hosted.server.close()


def test_kubectl_works_through_a_forwarded_port(hosted):
    with running(hosted.host, "port-forward", "service/api", ":443", "-n", NAMESPACE) as forward:
        url = "https://" + re.search(r"127\S+", forward.stdout.readline())[0]
        assert "kube-system" in hosted.server.kubectl("get", "namespaces", f"--server={url}").stdout
    checks.assert_kubectl_works(hosted.server)


def test_the_controllers_work(hosted):
    server, namespace = hosted.server, hosted.server.namespace()
    eventually(lambda: server.kubectl("run", "web", "--image=a", "-n", namespace), interval=1)
    unplaced = "--for=jsonpath={.status.conditions[0].reason}=Unschedulable"
    server.kubectl("wait", "pod/web", unplaced, "-n", namespace, "--timeout=120s")
    server.kubectl("delete", "namespace", namespace, "--timeout=120s")


def test_the_issuer_does_not_place_its_keys_at_a_pod(hosted):
    document = hosted.server.request("GET", "/.well-known/openid-configuration").ok()
    assert document["jwks_uri"] == "https://kubernetes.default.svc/openid/v1/jwks"


def test_the_scrape_configuration_finds_every_stage(hosted, tmp_path):
    (job,) = yaml.safe_load((FOLDER / "kubernetes.yml").read_text())["scrape_configs"]
    job["kubernetes_sd_configs"][0]["kubeconfig_file"] = str(hosted.host.kubeconfig)
    with start_prometheus(tmp_path, job) as url:
        eventually(lambda: scraped_apps(url) == set(STAGES), interval=1)


def test_a_write_is_audited(hosted):
    hosted.server.kubectl("create", "secret", "generic", "audited", "--from-literal=a=b")
    lines = hosted.kubectl("logs", "deployment/stage-gateway").stdout.splitlines()
    (event,) = (json.loads(line) for line in lines if '"audited"' in line and "auditID" in line)
    assert (event["verb"], event["user"]["username"]) == ("create", "kubernetes-admin")


def test_an_encryption_key_is_rotated(hosted):
    def encryption(*flags):
        command = ("kubestage", "encryption", f"--kubeconfig={hosted.server.kubeconfig}", *flags)
        return hosted.project.run(*command, check=False).stdout

    hosted.server.kubectl("create", "secret", "generic", "sealed", "--from-literal=a=b")
    hosted.encrypt_with("second", "first")
    eventually(lambda: re.search(r"aesgcm:first +old", encryption()), timeout=150, interval=1)
    assert re.search(r"(?s)aesgcm:second +current.*No other key", encryption("--rewrite"))


def test_a_backup_is_made(hosted):
    hosted.kubectl("create", "job", "now", "--from=cronjob/etcd-backup")
    hosted.kubectl("wait", "--for=condition=Complete", "job/now", "--timeout=150s")
    assert re.search(r"(?m)^\d{8}T\d{6}Z\.db$", hosted.kubectl("logs", "job/now").stdout)


async def test_each_stage_is_scaled_and_restarted_and_no_request_fails(hosted):
    def change():
        for action in (
            ("scale", "--replicas=2"),
            ("scale", "--replicas=1"),
            ("rollout", "restart"),
        ):
            hosted.kubectl(*action, *STAGE_WORKLOADS)
            hosted.await_rollouts(*STAGE_WORKLOADS)
        eventually(lambda: "Terminating" not in hosted.kubectl("get", "pods").stdout, interval=1)

    async with hosted.faultless_load():
        await asyncio.to_thread(change)


def test_a_renewal_keeps_the_authorities(hosted):
    def secrets():
        return hosted.kubectl("get", "secrets", "--output=jsonpath={.items[*].data}").stdout

    before = secrets()
    run_block(hosted.project, "certs renew", "keys.md")
    hosted.certs("renew")
    assert secrets() == before


async def test_etcd_s_authority_is_replaced_under_load(hosted):
    def take(step):
        hosted.apply(hosted.certs(step, "etcd"))
        for name in ("etcd-ca.crt", "etcd-client.crt"):
            content = (hosted.keys / "registry" / name).read_text()
            hosted.await_file("registry", f"/keys/{name}", content)
        hosted.kubectl("rollout", "restart", "statefulset/etcd")
        hosted.await_rollouts("statefulset/etcd")

    (old,) = load_certificates(hosted.keys / "etcd/ca.crt")
    for step in ("trust-new", "use-new", "drop-old"):
        async with hosted.faultless_load(etcd_restarts=True):
            await asyncio.to_thread(take, step)
    assert old not in load_certificates(hosted.keys / "etcd/ca.crt")


@contextmanager
def one_busy_client(server):
    command = [program("h2load"), "--duration=600", "--max-concurrent-streams=64"]
    command += ["--header=Authorization: Bearer admin-token", f"{server.url}/version"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as load:
        try:
            yield
        finally:
            load.kill()


def test_the_autoscaler_adds_a_gateway_under_load(hosted):
    servers.run_metrics_server(hosted.host)
    assert len(hosted.pods("gateway")) == 1
    with one_busy_client(hosted.server):
        eventually(lambda: len(hosted.addresses("gateway")) == 2, timeout=300, interval=2)
    assert "above target" in hosted.kubectl("describe", "hpa/stage-gateway").stdout


def test_the_policies_admit_every_call_that_was_made(hosted, calls):
    targets = [f"{hosted.addresses('etcd')[0]}:2381", f"{hosted.addresses('authz')[0]}:8080"]
    script = " && ".join(f"busybox wget -qO /dev/null http://{each}/metrics" for each in targets)
    hosted.host.create(manifest("v1", "Namespace", "monitoring"))
    scrape = ("run", "scraper", "-n", "monitoring", "--image=busybox:1", "--restart=Never")
    eventually(lambda: hosted.host.kubectl(*scrape, "--command", "--", "sh", "-c", script))
    done = "--for=jsonpath={.status.phase}=Succeeded"
    hosted.host.kubectl("wait", done, "pod/scraper", "-n", "monitoring")

    policies = Policies(hosted.host, NAMESPACE)
    made = [call for call in calls() if call[1].namespace == NAMESPACE]
    refused = {
        (a.namespace, a.app, b.app, port) for a, b, port in made if not policies.admit(a, b, port)
    }
    # The load's witness, and these tests' Prometheus, are outside the cluster.
    assert refused <= {("", "", "etcd", 2379), *(("", "", stage, 8080) for stage in STAGES)}
    seen = {(a.app, b.app, port) for a, b, port in made}
    print(f"{len(made)} connections of {len(seen)} kinds")
    assert seen >= {
        ("gateway", "authz", 7000),
        ("registry", "admission", 7000),
        ("registry", "etcd", 2379),
        ("etcd", "etcd", 2380),
        ("etcd-backup", "etcd", 2379),
        ("gateway", "nats", 4222),
        ("gateway", "jaeger", 4317),
        ("kube-scheduler", "gateway", 6443),
        ("", "etcd", 2381),
    }
    gateway, etcd = (End(NAMESPACE, {"app": app}) for app in ("gateway", "etcd"))
    assert not policies.admit(gateway, etcd, 2379) and not policies.admit(OUTSIDE, etcd, 2381)
