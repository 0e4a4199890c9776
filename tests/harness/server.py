"""A running API server, kubestage or the reference, as a test sees it."""

import base64
import json
import os
import secrets
import ssl
import subprocess
import sys
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import httpx
import yaml

from kubestage.local.state import ClusterDir
from kubestage.pki import ClusterPki, kubeconfig
from tests.harness.reply import Reply
from tests.harness.steps import Play
from tests.harness.waiting import eventually
from tools.programs import fetch

# Both servers know these. The token of `alice` is `alice-token`; only `admin` has any rights.
USERS = {
    "admin": ("admin", "system:masters"),
    "alice": ("alice", "developers"),
    "bob": ("bob", "developers,testers"),
    "node-1": ("system:node:node-1", "system:nodes"),
    "node-2": ("system:node:node-2", "system:nodes"),
}
TIMEOUT = 60


def token_file():
    rows = (f'{key}-token,{name},{key}-uid,"{groups}"\n' for key, (name, groups) in USERS.items())
    return "".join(rows)


class Server:
    def __init__(self, name, directory, url, etcd_url=None):
        self.name = name
        self.directory = Path(directory)
        self.url = url
        self.etcd_url = etcd_url
        self.kubeconfig = self.directory / "kubeconfig"
        self.pki = ClusterPki(self.directory / "pki")
        self._resources = {}

    def __repr__(self):
        return f"<{self.name} at {self.url}, logs in {self.directory / 'logs'}>"

    def tls(self, certificate=None):
        """A context that trusts this server. `certificate` is what `KeyPair.write` returns."""
        cluster = yaml.safe_load(self.kubeconfig.read_text())["clusters"][0]["cluster"]
        pem = base64.b64decode(cluster["certificate-authority-data"]).decode()
        context = ssl.create_default_context(cadata=pem)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if certificate:
            context.load_cert_chain(*certificate)
        return context

    def client(self, *, certificate=None, **options):
        """A new httpx client, with no token."""
        options = {"base_url": self.url, "timeout": TIMEOUT, "trust_env": False, **options}
        return httpx.Client(verify=self.tls(certificate), **options)

    @cached_property
    def _http(self):
        # A pool that trims its idle connections can close one just as another thread takes it.
        return self.client(limits=httpx.Limits(max_keepalive_connections=None))

    def close(self):
        if "_http" in vars(self):
            vars(self).pop("_http").close()

    def request(self, method, path, body=None, *, certificate=None, **options):
        """Send one request. Options: user (None: no token), token, headers, params, content_type.

        A `str` or `bytes` body is sent as it is, anything else as JSON. A header whose value is
        None is left out.
        """
        request = self._build(method, path, body, **options)
        if certificate:
            with self.client(certificate=certificate) as client:
                response = client.send(request)
        else:
            response = self._send(request)
        return Reply(response.status_code, response.headers, response.content)

    def _send(self, request):
        try:
            return self._http.send(request)
        except httpx.RemoteProtocolError:
            # If its handler answers just as the time runs out, the reference hangs up instead.
            # It also hangs up when it panics.
            if self.name == "reference":
                return httpx.Response(504 if "timeout" in request.url.params else 500)
            raise

    @contextmanager
    def stream(self, method, path, body=None, **options):
        """Like `request`, but gives the httpx response before its body has been read."""
        response = self._http.send(self._build(method, path, body, **options), stream=True)
        try:
            yield response
        finally:
            response.close()

    @contextmanager
    def watch(self, path, *, params=None, **options):
        """An iterator over a JSON watch's events."""
        params = {"watch": "true", **(params or {})}
        with self.stream("GET", path, params=params, **options) as response:
            assert response.status_code == 200, response.read()
            yield (json.loads(line) for line in response.iter_lines() if line)

    def _build(
        self,
        method,
        path,
        body,
        *,
        user="admin",
        token=None,
        headers=None,
        params=None,
        content_type="application/json",
    ):
        merged = httpx.Headers({"User-Agent": "harness/1.0", "Accept-Encoding": "identity"})
        if token or user:
            merged["Authorization"] = f"Bearer {token or f'{user}-token'}"
        if body is not None and content_type:
            merged["Content-Type"] = content_type
        given = list(headers.items() if isinstance(headers, dict) else headers or ())
        for name, _ in given:
            merged.pop(name, None)
        pairs = [*merged.multi_items(), *((k, v) for k, v in given if v is not None)]
        if not isinstance(body, str | bytes | None):
            body = json.dumps(body)
        url = httpx.URL(self.url + path)
        return httpx.Request(
            method,
            url.copy_merge_params(params) if params else url,
            headers=pairs,
            content=body,
            extensions={"timeout": httpx.Timeout(TIMEOUT).as_dict()},
        )

    def path(self, obj, namespace=None, *, named=True):
        """Where an object lives, by this server's discovery. A new kind is waited for."""
        api_version, metadata = obj["apiVersion"], obj.get("metadata") or {}
        base = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
        key = (base, obj["kind"])
        if key not in self._resources:
            eventually(lambda: self._discover(base, key), timeout=30, what=f"discovery of {key}")
        resource = self._resources[key]
        namespace = metadata.get("namespace") or namespace
        if resource["namespaced"] and namespace:
            base += f"/namespaces/{namespace}"
        return f"{base}/{resource['name']}" + (f"/{metadata['name']}" if named else "")

    def _discover(self, base, key):
        for resource in self.request("GET", base).ok()["resources"]:
            if "/" not in resource["name"]:
                self._resources[base, resource["kind"]] = resource
        return key in self._resources

    def create(self, obj, namespace=None, **options):
        """Create an object that the test needs, and return it."""
        return self.request("POST", self.path(obj, namespace, named=False), obj, **options).ok()

    def namespace(self):
        """Make a fresh namespace, and return its name."""
        name = f"test-{secrets.token_hex(5)}"
        self.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}}).ok()
        return name

    def play(self, steps):
        """Run steps in a fresh namespace, and return their masked outcomes."""
        return Play(self).run(steps)

    def kubeconfig_for(self, user):
        path = self.directory / f"kubeconfig-{user}"
        path.write_bytes(kubeconfig(self.url, self.pki.cluster_ca.read_bytes(), f"{user}-token"))
        return path

    def client_environment(self, user=None):
        """For kubectl, Helm and other clients, with caches and settings of their own."""
        return {
            **os.environ,
            "KUBECONFIG": str(self.kubeconfig_for(user) if user else self.kubeconfig),
            "HOME": str(self.directory / "home"),
            "KUBECACHEDIR": str(self.directory / "home/kube-cache"),
        }

    def run(self, program, *arguments, user=None, input=None, check=True, env=None):
        """Run a client, as the administrator's certificate unless `user` is given."""
        result = subprocess.run(
            [fetch(program), *map(str, arguments)],
            env=self.client_environment(user) | (env or {}),
            input=input if isinstance(input, str | None) else json.dumps(input),
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert not (check and result.returncode), f"{program} {arguments}: {result.stderr}"
        return result

    def kubectl(self, *arguments, **options):
        return self.run("kubectl", *arguments, **options)

    def command(self, *arguments):
        """Run `kubestage status`, `scale` or `down` on this cluster, and return its output."""
        command = [sys.executable, "-m", "kubestage", *arguments, f"--dir={self.directory}"]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def replicas(self, stage=None):
        """kubestage's processes: stage, replica, pid, address, ready_url, restarts."""
        replicas = ClusterDir(self.directory).state()["replicas"]
        return [each for each in replicas if stage in (None, each["stage"])]

    def gateway(self, replica):
        """The same cluster, reached through another gateway."""
        address = self.replicas("gateway")[replica]["address"]
        return Server(self.name, self.directory, f"https://{address}", self.etcd_url)

    @property
    def jaeger_url(self):
        return f"http://{self.replicas('jaeger')[0]['address']}"
