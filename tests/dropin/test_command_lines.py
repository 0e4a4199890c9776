"""kubestage-apiserver under the command lines that other tools give kube-apiserver."""

import signal
import ssl
import subprocess
from contextlib import contextmanager

import httpx
import psutil
import pytest
import yaml

from kubestage.local import peers
from kubestage.local.ports import free_port
from kubestage.local.processes import ProcessGroup, log_tail
from kubestage.pki import Authority, Identity
from tests.harness import Server, eventually, manifest, program
from tests.harness.launch import DROP_IN, start_drop_in
from tests.storage.keys import keys, write_configuration


@pytest.fixture
def etcd(tmp_path):
    program("etcd")
    service = peers.etcd(tmp_path / "etcd")
    with ProcessGroup() as group:
        group.start([*service.command, "--unsafe-no-fsync"], tmp_path / "etcd.log")
        eventually(service.is_ready)
        yield f"http://{service.address}"


@contextmanager
def running(tmp_path, flags, is_ready):
    """Through a link of kube-apiserver's name. It must stop cleanly, having printed only a log."""
    (link := tmp_path / "kube-apiserver").symlink_to(DROP_IN)
    with (
        (log := tmp_path / "apiserver.log").open("w") as errors,
        subprocess.Popen([link, *flags], stdout=subprocess.PIPE, stderr=errors) as process,
    ):

        def answers():
            if process.poll() is not None:
                raise RuntimeError(log_tail(log))
            try:
                return is_ready()
            except (httpx.TransportError, OSError):
                return False

        try:
            eventually(answers, timeout=200, interval=0.1)
            yield process
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.stdout.read(), process.wait()) == (b"", 0)
    assert "ready" in log.read_text()


def test_help_and_version_are_what_tools_look_for():
    def printed(path, flag):
        return subprocess.check_output([path, flag], text=True)

    theirs = printed(program("kube-apiserver"), "--version")
    assert printed(DROP_IN, "--version").partition("+")[0].strip() == theirs.strip()
    assert printed(DROP_IN, "--version=raw").startswith('version.Info{Major:"1", Minor:"34"')
    text = printed(DROP_IN, "--help")
    assert "--bind-address  (default: 0.0.0.0)" in text and "--insecure-port" not in text


def test_it_refuses_to_start_without_what_the_reference_needs():
    result = subprocess.run([DROP_IN, "--etcd-servers=x"], capture_output=True, text=True)
    assert (result.returncode, "--service-account-issuer" in result.stderr) == (1, True)


def test_envtest(tmp_path, etcd):
    port, users = free_port(), Authority.create("users")
    _, signing = Authority.create("tokens").write(tmp_path / "sa-signer")
    flags = [
        "--allow-privileged=true",
        "--authorization-mode=RBAC",
        "--bind-address=127.0.0.1",
        f"--cert-dir={tmp_path / 'certs'}",
        f"--client-ca-file={users.write(tmp_path / 'users')[0]}",
        "--disable-admission-plugins=ServiceAccount",
        f"--etcd-servers={etcd}",
        f"--secure-port={port}",
        f"--service-account-issuer=https://127.0.0.1:{port}/",
        f"--service-account-key-file={signing.with_suffix('.crt')}",
        f"--service-account-signing-key-file={signing}",
        "--service-cluster-ip-range=10.0.0.0/24",
    ]

    def get(path, authority=None):
        tls = ssl.create_default_context(cafile=tmp_path / "certs/apiserver.crt")
        if authority:
            admin = authority.issue(Identity("admin", ("system:masters",)))
            tls.load_cert_chain(*admin.write(tmp_path / "admin"))
        return httpx.get(f"https://127.0.0.1:{port}{path}", verify=tls, trust_env=False).status_code

    with running(tmp_path, flags, lambda: get("/healthz") == 200) as process:
        assert get("/api/v1/namespaces/default", users) == 200
        assert get("/api/v1/namespaces/default", Authority.create("stranger")) == 401
        sockets = psutil.Process(process.pid).net_connections()
        assert {each.laddr.port for each in sockets if each.status == "LISTEN"} == {port}


def test_kubeadm(tmp_path, etcd):
    port, version = free_port(), "kubeadm.k8s.io/v1beta4"
    node = {"name": "first", "criSocket": f"unix://{tmp_path}/none.sock"}
    start = {"localAPIEndpoint": {"advertiseAddress": "192.0.2.1", "bindPort": port}}
    cluster = {"kubernetesVersion": "v1.34.3", "certificatesDir": str(tmp_path / "pki")}
    cluster |= {
        "controlPlaneEndpoint": f"127.0.0.1:{port}",
        "etcd": {"external": {"endpoints": [etcd]}},
    }
    documents = [
        {"apiVersion": version, "kind": "InitConfiguration", "nodeRegistration": node, **start},
        {"apiVersion": version, "kind": "ClusterConfiguration", **cluster},
    ]
    (tmp_path / "kubeadm.yaml").write_text(yaml.safe_dump_all(documents))
    server = Server("kubeadm", tmp_path, f"https://127.0.0.1:{port}")
    server.kubeconfig = tmp_path / "super-admin.conf"

    def phase(*arguments):
        command = ("init", "phase", *arguments, f"--config={tmp_path / 'kubeadm.yaml'}")
        return server.run(
            "kubeadm", *command, env={"KUBEADM_INIT_DRYRUN_DIR": str(tmp_path / "dry")}
        )

    phase("certs", "all")
    phase("kubeconfig", "super-admin", f"--kubeconfig-dir={tmp_path}")
    (tmp_path / "dry").mkdir()
    phase("control-plane", "apiserver", "--dry-run")
    (container,) = yaml.safe_load((tmp_path / "dry/kube-apiserver.yaml").read_text())["spec"][
        "containers"
    ]

    def probes():
        paths = (container[f"{kind}Probe"]["httpGet"]["path"] for kind in ("liveness", "readiness"))
        with server.client() as anonymous:
            return all(anonymous.get(path).status_code == 200 for path in paths)

    with running(tmp_path, container["command"][1:], probes):
        server.kubectl(
            "create",
            "-f",
            "-",
            input=manifest(
                "v1", "Node", "first", metadata={"labels": {"kubernetes.io/hostname": "first"}}
            ),
        )
        for words in (
            "upload-config all",
            "upload-certs --upload-certs",
            "bootstrap-token",
            "addon all",
        ):
            phase(*words.split(), f"--kubeconfig={server.kubeconfig}")
        made = server.kubectl(
            "get", "deploy,ds,cm,secrets", "--all-namespaces", "-o", "name"
        ).stdout
        for name in ("coredns", "kube-proxy", "kubeadm-config", "cluster-info", "bootstrap-token"):
            assert f"/{name}" in made
        endpoints = ("get", "endpoints", "kubernetes", "-o", "jsonpath={.subsets..ip}")
        eventually(lambda: server.kubectl(*endpoints, check=False).stdout == "192.0.2.1")


_SUITES = (
    "TLS_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,"
    "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305,TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA,"
    "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA,TLS_RSA_WITH_3DES_EDE_CBC_SHA,TLS_RSA_WITH_AES_128_CBC_SHA"
)
# Beyond the keys and addresses, which the harness gives.
LINES = {
    "kwokctl": """--admission-control= --allow-privileged=true
        --enable-priority-and-fairness=false --etcd-prefix=/registry --max-requests-inflight=0
        --max-mutating-requests-inflight=0 --tracing-config-file={folder}/tracing.yaml --v=0
        --feature-gates=KubeletPSI=false,ImageVolume=true,WatchList=true
        --runtime-config=api/legacy=true,api/alpha=false,policy/v1beta1=true""",
    "k3s": f"""--advertise-port=6443 --allow-privileged=true --anonymous-auth=false
        --api-audiences=https://kubernetes.default.svc.cluster.local,k3s
        --cert-dir={{folder}}/unused
        --egress-selector-config-file={{folder}}/egress.yaml --enable-aggregator-routing=true
        --enable-admission-plugins=NodeRestriction --enable-bootstrap-token-auth=true
        --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname --profiling=false
        --service-node-port-range=30000-32767 --storage-backend=etcd3
        --tls-cipher-suites={_SUITES}""",
    "CIS": f"""--anonymous-auth=false --profiling=false --request-timeout=300s
        --enable-admission-plugins=AlwaysPullImages,DenyServiceExternalIPs,EventRateLimit
        --enable-admission-plugins=NodeRestriction
        --admission-control-config-file={{folder}}/admission.yaml --service-account-lookup=true
        --audit-log-path={{folder}}/audit.log --audit-log-maxage=30 --audit-log-maxbackup=10
        --audit-log-maxsize=100 --audit-policy-file={{folder}}/audit.yaml
        --tls-min-version=VersionTLS12
        --encryption-provider-config={{folder}}/keys.yaml --tls-cipher-suites={_SUITES}
        --service-account-extend-token-expiration=false""",
}
_LIMITS = {"limits": [{"type": "Server", "qps": 50, "burst": 100}]}
_FILES = {
    "tracing": (
        "apiserver.config.k8s.io/v1alpha1",
        "TracingConfiguration",
        {"endpoint": "127.0.0.1:1"},
    ),
    "audit": ("audit.k8s.io/v1", "Policy", {"rules": [{"level": "Metadata"}]}),
    "limits": ("eventratelimit.admission.k8s.io/v1alpha1", "Configuration", _LIMITS),
    "admission": (
        "apiserver.config.k8s.io/v1",
        "AdmissionConfiguration",
        {"plugins": [{"name": "EventRateLimit", "path": "limits.yaml"}]},
    ),
    "egress": (
        "apiserver.k8s.io/v1beta1",
        "EgressSelectorConfiguration",
        {"egressSelections": [{"name": "cluster", "connection": {"proxyProtocol": "Direct"}}]},
    ),
}


@pytest.mark.parametrize("line", LINES.values(), ids=LINES)
def test_other_tools(tmp_path, line):
    for name, (version, kind, content) in _FILES.items():
        document = {"apiVersion": version, "kind": kind, **content}
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(document))
    write_configuration(tmp_path / "keys.yaml", {"secrets": [keys("aescbc", "a")]})
    flags = line.format(folder=tmp_path).split()
    with start_drop_in(tmp_path / "server", *flags) as server:
        assert server.create(manifest("v1", "Secret", "a"), "default")
