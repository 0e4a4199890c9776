"""Servers that run as pods, and that the API server calls."""

import base64

from kubestage.pki import Authority, Identity
from tests.compose.project import ROOT
from tests.harness import config_map, manifest

_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_KUBECONFIG = f"""
clusters:
  - name: c
    cluster: {{server: "https://10.96.0.1", certificate-authority: {_ACCOUNT}/ca.crt}}
users: [{{name: u, user: {{tokenFile: {_ACCOUNT}/token}}}}]
contexts: [{{name: here, context: {{cluster: c, user: u}}}}]
current-context: here
"""
_WEBHOOK = """
import ssl
from aiohttp import web

async def refuse(request):
    review = await request.json()
    status = {"message": "a pod says no"}
    review["response"] = {"uid": review["request"]["uid"], "allowed": False, "status": status}
    return web.json_response(review)

tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
app = web.Application()
app.router.add_post("/", refuse)
web.run_app(app, port=8443, ssl_context=tls)
"""


def deployment(name, container, replicas=1, **spec):
    labels = {"app": name}
    pod = {
        "containers": [{"name": "main", **container}],
        "terminationGracePeriodSeconds": 2,
        **spec,
    }
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return manifest("apps/v1", "Deployment", name, spec=spec)


def service(name, port, target):
    ports = [{"port": port, "targetPort": target}]
    return manifest("v1", "Service", name, spec={"selector": {"app": name}, "ports": ports})


def await_rollout(server, namespace, workload):
    server.kubectl("rollout", "status", workload, "--namespace", namespace, "--timeout=170s")


def _serve(server, namespace, name, source, *arguments):
    """Runs a Python program behind a Service, and gives a `clientConfig` for it."""
    authority = Authority.create(name)
    pair = authority.issue(Identity(name, hosts=(f"{name}.{namespace}.svc",)))
    keys = {"tls.crt": pair.certificate_pem.decode(), "tls.key": pair.key_pem.decode()}
    container = {
        "image": "kubestage:local",
        "command": ["python", "/source/main.py", *arguments],
        "readinessProbe": {"tcpSocket": {"port": 8443}, "periodSeconds": 1},
        "volumeMounts": [{"name": each, "mountPath": f"/{each}"} for each in ("source", "tls")],
    }
    volumes = [
        {"name": "source", "configMap": {"name": name}},
        {"name": "tls", "secret": {"secretName": name}},
    ]
    for obj in (
        config_map(name, kubeconfig=_KUBECONFIG, **{"main.py": source}),
        manifest("v1", "Secret", name, stringData=keys),
        deployment(name, container, volumes=volumes),
        service(name, 443, 8443),
    ):
        server.create(obj, namespace)
    await_rollout(server, namespace, f"deployment/{name}")
    bundle = base64.b64encode(authority.certificate_pem).decode()
    return {"service": {"namespace": namespace, "name": name}, "caBundle": bundle}


def run_webhook(server):
    """It refuses the ConfigMaps that have the label `refused`."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    webhook = {
        "name": "refuse.example.com",
        "clientConfig": _serve(server, server.namespace(), "webhook", _WEBHOOK),
        "rules": [rule | {"operations": ["CREATE"]}],
        "objectSelector": {"matchLabels": {"refused": "yes"}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
    server.create(manifest(*kind, "refuse", webhooks=[webhook]))


def run_metrics_server(server):
    namespace, source = server.namespace(), (ROOT / "examples/metrics_server.py").read_text()
    rights = ("--clusterrole=cluster-admin", f"--serviceaccount={namespace}:default")
    server.kubectl("create", "clusterrolebinding", namespace, *rights)
    flags = ("--kubeconfig=/source/kubeconfig", "--cert=/tls/tls.crt", "--key=/tls/tls.key")
    spec = _serve(server, namespace, "metrics", source, *flags, "--host=0.0.0.0")
    spec |= {"group": "metrics.k8s.io", "version": "v1beta1"}
    spec |= {"groupPriorityMinimum": 100, "versionPriority": 100}
    name = "v1beta1.metrics.k8s.io"
    server.create(manifest("apiregistration.k8s.io/v1", "APIService", name, spec=spec))
    server.kubectl("wait", "--for=condition=Available", f"apiservice/{name}", "--timeout=120s")
