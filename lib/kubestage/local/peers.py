"""How to run etcd, NATS, Jaeger and Kubernetes' own controllers on loopback."""

from pathlib import Path

from kubestage.local.ports import LOOPBACK, free_address, free_port
from kubestage.local.processes import Service
from kubestage.local.programs import require
from kubestage.pki import ClusterPki


def etcd(data_dir: Path) -> Service:
    address, peer = free_address(), f"http://{free_address()}"
    command = [
        str(require("etcd")),
        f"--data-dir={data_dir}",
        f"--listen-client-urls=http://{address}",
        f"--advertise-client-urls=http://{address}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
        # A lone member waits out an election before it serves, with nobody to lose it to.
        "--heartbeat-interval=20",
        "--election-timeout=200",
        "--log-level=warn",
    ]
    return Service("etcd", 0, command, address, f"http://{address}/health")


def nats() -> Service:
    port, monitor = free_port(), free_port()
    command = [str(require("nats-server")), "-a", LOOPBACK, "-p", str(port), "-m", str(monitor)]
    ready_url = f"http://{LOOPBACK}:{monitor}/healthz"
    return Service("nats", 0, command, f"{LOOPBACK}:{port}", ready_url)


def jaeger() -> tuple[Service, dict[str, str]]:
    """Jaeger, and the environment that makes a stage send its spans there."""
    interface, admin, zipkin = free_address(), free_address(), free_address()
    unused = f"{LOOPBACK}:0"
    # Variables and not flags, because a release ignores the variables that it does not know.
    environment = {
        "QUERY_HTTP_SERVER_HOST_PORT": interface,
        "ADMIN_HTTP_HOST_PORT": admin,
        "COLLECTOR_ZIPKIN_HOST_PORT": zipkin,
        "COLLECTOR_GRPC_SERVER_HOST_PORT": free_address(),
        "QUERY_GRPC_SERVER_HOST_PORT": free_address(),
        "COLLECTOR_HTTP_SERVER_HOST_PORT": unused,
        "HTTP_SERVER_HOST_PORT": unused,
        "PROCESSOR_JAEGER_BINARY_SERVER_HOST_PORT": unused,
        "PROCESSOR_JAEGER_COMPACT_SERVER_HOST_PORT": unused,
        "PROCESSOR_ZIPKIN_COMPACT_SERVER_HOST_PORT": unused,
        "COLLECTOR_OTLP_ENABLED": "false",
        "JAEGER_DISABLED": "true",
        "MEMORY_MAX_TRACES": "50000",
    }
    command = [str(require("jaeger-all-in-one"))]
    exporter = {
        "OTEL_TRACES_EXPORTER": "zipkin",
        "OTEL_EXPORTER_ZIPKIN_ENDPOINT": f"http://{zipkin}/api/v2/spans",
    }
    return Service("jaeger", 0, command, interface, f"http://{admin}/", environment), exporter


def controller(program: str, kubeconfig: Path, pki: ClusterPki, *flags: str) -> Service:
    """The controller manager or the scheduler, acting as the user in `kubeconfig`."""
    port = free_port()
    certificate = pki.root / program / "serving"
    command = [
        str(require(program)),
        f"--kubeconfig={kubeconfig}",
        f"--authentication-kubeconfig={kubeconfig}",
        f"--authorization-kubeconfig={kubeconfig}",
        f"--bind-address={LOOPBACK}",
        f"--secure-port={port}",
        f"--cert-dir={certificate}",
    ]
    if program == "kube-controller-manager":
        command += [
            f"--root-ca-file={pki.cluster_ca}",
            f"--cluster-signing-cert-file={pki.signer_file()}",
            f"--cluster-signing-key-file={pki.cluster_ca.with_suffix('.key')}",
            f"--service-account-private-key-file={pki.service_account_key}",
            "--use-service-account-credentials",
            # It makes this folder at start, and the default is in a system directory.
            f"--flex-volume-plugin-dir={kubeconfig.parent / 'volume-plugins'}",
        ]
    address = f"{LOOPBACK}:{port}"
    return Service(program, 0, [*command, *flags], address, f"https://{address}/healthz")
