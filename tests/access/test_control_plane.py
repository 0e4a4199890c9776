"""A cluster that is started with kubeadm's flags, with the real controller manager."""

import os
import signal

import grpc
import psutil
import pytest

from kubestage.contracts.authn import AUTHENTICATE, ISSUE_TOKEN
from kubestage.contracts.authz import AUTHORIZE
from kubestage.local.ports import free_port
from kubestage.local.processes import ProcessGroup
from kubestage.local.settings import as_arguments
from kubestage.pki import ClusterPki
from kubestage.pki.authority import Identity
from tests.access.asking import pod
from tests.harness import eventually, manifest, program, start_kubestage

POLICY = "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata, verbs: [create]}]}"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    root = tmp_path_factory.mktemp("kubeadm")
    (pki := ClusterPki(root / "pki")).ensure()
    pki.share("etcd", "etcd/ca.crt")
    identity = Identity("etcd", hosts=("127.0.0.1",))
    certificate, key = pki.authority("etcd").issue(identity).write(pki.root / "etcd/tls")
    url, authority = f"https://127.0.0.1:{free_port()}", pki.root / "etcd/ca.crt"
    etcd = {
        "data-dir": root / "etcd",
        "listen-client-urls": url,
        "advertise-client-urls": url,
        "listen-peer-urls": f"http://127.0.0.1:{free_port()}",
        "cert-file": certificate,
        "key-file": key,
        "trusted-ca-file": authority,
        "client-cert-auth": "true",
        "unsafe-no-fsync": "true",
    }
    kubeadm = pki.flags() | {
        "advertise-address": "127.0.0.1",
        "allow-privileged": "true",
        "authorization-mode": "Node,RBAC",
        "enable-admission-plugins": "NodeRestriction",
        "enable-bootstrap-token-auth": "true",
        "etcd-cafile": authority,
        "etcd-certfile": certificate,
        "etcd-keyfile": key,
        "etcd-servers": url,
        "kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",
        "secure-port": free_port(),
        "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
        "service-cluster-ip-range": "10.96.0.0/12",
    }
    (root / "policy").write_text(POLICY)
    audit = {"audit-policy-file": root / "policy", "audit-log-path": root / "audit.log"}
    with ProcessGroup() as group:
        group.start([program("etcd"), *as_arguments(etcd)], root / "etcd.log")
        with start_kubestage(root, "--controllers=kube", *as_arguments(kubeadm | audit)) as server:
            yield server


def test_controllers_act_as_their_own_service_accounts(cluster):
    namespace, labels = cluster.namespace(), {"app": "a"}
    template = {"metadata": {"labels": labels}, "spec": pod("p")["spec"]}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    cluster.create(manifest("apps/v1", "Deployment", "a", spec=spec), namespace)
    pods = f"/api/v1/namespaces/{namespace}/pods"
    eventually(lambda: cluster.request("GET", pods).ok()["items"], timeout=180)
    events = (cluster.directory / "audit.log").read_text().splitlines()
    creator = '"username":"system:serviceaccount:kube-system:replicaset-controller"'
    assert {creator in event for event in events if f'"requestURI":"{pods}"' in event} == {True}


@pytest.mark.parametrize(
    ("method", "caller", "expected"),
    [
        (AUTHENTICATE, "gateway", grpc.StatusCode.OK),
        (AUTHENTICATE, "admission", grpc.StatusCode.PERMISSION_DENIED),
        (ISSUE_TOKEN, "gateway", grpc.StatusCode.PERMISSION_DENIED),
        (AUTHORIZE, "admission", grpc.StatusCode.OK),
        (AUTHORIZE, "authn", grpc.StatusCode.PERMISSION_DENIED),
        (AUTHORIZE, "admin", grpc.StatusCode.UNAVAILABLE),
    ],
)
def test_a_stage_serves_only_its_callers(cluster, method, caller, expected):
    pair = cluster.pki.pair("admin/client" if caller == "admin" else f"{caller}/tls")
    trusted = cluster.pki.authority("stage").certificate_pem
    credentials = grpc.ssl_channel_credentials(trusted, pair.key_pem, pair.certificate_pem)
    options = [
        ("grpc.ssl_target_name_override", f"{method.stage}.kubestage.internal"),
        ("grpc.enable_http_proxy", 0),
    ]
    address = cluster.replicas(method.stage)[0]["address"]
    with grpc.secure_channel(address, credentials, options) as channel:
        assert channel.unary_unary(method.path).future(b"", timeout=60).code() == expected


@pytest.mark.parametrize("stage", ["authn", "authz"])
def test_nothing_is_allowed_while_a_stage_is_down(cluster, stage):
    # While it is stopped, the supervisor cannot start the stage again.
    replica = cluster.replicas(stage)[0]["pid"]
    supervisor = psutil.Process(replica).ppid()
    os.kill(supervisor, signal.SIGSTOP)
    try:
        os.kill(replica, signal.SIGKILL)
        reply = cluster.request("GET", "/api/v1/namespaces")
    finally:
        os.kill(supervisor, signal.SIGCONT)
    assert (reply.code, reply.headers["retry-after"]) == (503, "1")
    eventually(lambda: cluster.request("GET", "/api/v1/namespaces").code == 200)
