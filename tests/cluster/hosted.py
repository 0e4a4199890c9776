"""kubestage as deploy/k8s-small runs it, on the host cluster."""

import ssl
from functools import partial
from textwrap import dedent
from types import SimpleNamespace

import yaml

from kubestage import STAGES
from kubestage.pki import ClusterPki
from kubestage.pki.authority import pair_files
from tests.cluster.node import listed, node_address
from tests.cluster.servers import await_rollout
from tests.compose.load import faultless
from tests.compose.manual import run_block
from tests.harness import Server, eventually, manifest
from tests.storage.keys import IDENTITY, keys, write_configuration

NAMESPACE = "kubestage"
STAGE_WORKLOADS = [f"deployment/stage-{stage}" for stage in STAGES]
_OTHERS = ("kube-controller-manager", "kube-scheduler", "jaeger")
_NODE_PORT = 30443
# As in tests/compose/override.yml. Zipkin's spans go to OTLP's port, which the policies admit.
_PATCHES = {
    ("Service", "api"): f"""
        - {{op: add, path: /spec/type, value: NodePort}}
        - {{op: add, path: /spec/ports/0/nodePort, value: {_NODE_PORT}}}""",
    ("Deployment", "stage-.*"): """
        - op: add
          path: /spec/template/spec/containers/0/env/-
          value: {name: OTEL_TRACES_EXPORTER, value: zipkin}
        - op: add
          path: /spec/template/spec/containers/0/env/-
          value: {name: OTEL_EXPORTER_ZIPKIN_ENDPOINT, value: "http://jaeger:4317/api/v2/spans"}
        - op: add
          path: /spec/template/spec/containers/0/env/-
          value: {name: KUBESTAGE_TOKEN_AUTH_FILE, value: /keys/tokens.csv}""",
    ("Deployment", "jaeger"): """
        - op: add
          path: /spec/template/spec/containers/0/env/-
          value: {name: COLLECTOR_ZIPKIN_HOST_PORT, value: ":4317"}""",
}


class Hosted:
    def __init__(self, project):
        self.project, self.host = project, project.server
        self.kubectl = partial(self.host.kubectl, f"--namespace={NAMESPACE}")
        self.keys = project.directory.parent / "kubestage-keys"
        self.server = Server("hosted", self.keys, f"https://{node_address(project)}:{_NODE_PORT}")
        self.server.pki = ClusterPki(self.keys)

    def deploy(self):
        path = self.project.directory / "deploy/k8s-small/kustomization.yaml"
        overlay = yaml.safe_load(path.read_text())
        overlay["components"] = [
            f"../k8s/components/{n}" for n in ("audit", "encryption", "backup")
        ]
        for (kind, name), patch in _PATCHES.items():
            overlay["patches"].append(
                {"target": {"kind": kind, "name": name}, "patch": dedent(patch)}
            )
        path.write_text(yaml.safe_dump(overlay))
        (self.keys / "authn").mkdir(parents=True)
        (self.keys / "authn/tokens.csv").write_text(
            (self.project.directory / "tokens.csv").read_text()
        )
        self.certs(f"--host={node_address(self.project)}")
        self.host.kubectl("create", "namespace", NAMESPACE, "--save-config")
        self.encrypt_with("first")

        run_block(self.project, "apply -k deploy/k8s-small")
        self.await_rollouts(*STAGE_WORKLOADS, *(f"deployment/{name}" for name in _OTHERS))

    def certs(self, *arguments):
        command = ("kubestage", "certs", f"--dir={self.keys}", f"--secrets={NAMESPACE}")
        return self.project.run(*command, f"--server={self.server.url}", *arguments).stdout

    def apply(self, text):
        """A kubelet updates a pod's volumes at once when the pod changes."""
        self.kubectl("apply", "--server-side", "-f", "-", input=text)
        self.kubectl("annotate", "pods", "--all", "--overwrite", f"touched={hash(text)}")

    def encrypt_with(self, *names):
        path = self.project.directory / "encryption.yaml"
        write_configuration(path, {"secrets": [keys("aesgcm", *names), IDENTITY]})
        secret = manifest(
            "v1", "Secret", "encryption", stringData={"config.yaml": path.read_text()}
        )
        self.apply(yaml.safe_dump(secret))

    def await_file(self, app, path, content):
        def everywhere():
            names = (pod["metadata"]["name"] for pod in self.pods(app))
            return all(self.kubectl("exec", n, "--", "cat", path).stdout == content for n in names)

        eventually(everywhere, timeout=150, interval=1, what=f"the new {path} of {app}")

    def pods(self, app):
        found = listed(self.host, "pods", "-n", NAMESPACE, f"--selector=app={app}")
        return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]

    def addresses(self, app):
        return [address for pod in self.pods(app) if (address := pod["status"].get("podIP"))]

    def await_rollouts(self, *workloads):
        for workload in workloads:
            await_rollout(self.host, NAMESPACE, workload)

    def faultless_load(self, **options):
        """The readers' path goes through aggregator-proxy to the host's kube-proxy."""
        address = {"type": "InternalIP", "address": node_address(self.project)}
        self.server.request("DELETE", "/api/v1/nodes/host")
        self.server.create(manifest("v1", "Node", "host", status={"addresses": [address]}))
        return faultless(self.server, self._rig, "/api/v1/nodes/host:10256/proxy/livez", **options)

    def _rig(self, urls):
        tls = ssl.create_default_context(cafile=self.keys / "etcd/ca.crt")
        tls.check_hostname = False  # It is reached by its address.
        tls.load_cert_chain(*pair_files(self.keys / "etcd/tls"))
        return SimpleNamespace(
            pki=self.server.pki,
            gateways=lambda: urls,
            etcd_tls=tls,
            etcd_urls=lambda: [f"https://{address}:2379" for address in self.addresses("etcd")],
        )
