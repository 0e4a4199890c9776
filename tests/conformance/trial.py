"""Sends one seed's cases to one server. Changed objects go as dry runs, but for Services."""

import http.client
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import quote, urlsplit

import orjson

from kubestage.api.objects import clone, dig
from tests.conformance.values import REMOVE
from tests.harness import NS, eventually
from tests.harness.messages import comparable_cause

_AS_TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"
_POLICIES = {"delete-orphan": "Orphan", "delete-foreground": "Foreground"}
# Seeds and changes use times up to 2020, so a later one is the server's.
_PICKED = re.compile(
    r"[0-9a-f]{8}-(?:[0-9a-f]{4}-){3}[0-9a-f]{12}|20(?:2[1-9]|[3-9]\d)-\d\d-\d\dT[\d:.]+Z"
    r"|(?<=kube-api-access-)\w{5}"
)
_AGE = re.compile(r"\b\d+(?:s|m(?:\d+s)?|y(?:\d+d)?)\b")
_WORKERS = 16
# A controller in the server gives these a condition. Until it has, the revision may move.
_CONTROLLED = ("APIService", "FlowSchema")


class Connections:
    """A kept connection for each thread. httpx would cost more than the servers do."""

    def __init__(self, server):
        self.server = server
        self.pool = ThreadPoolExecutor(_WORKERS)
        self._tls, self._local, self._opened = server.tls(), threading.local(), []

    def send(self, method, path, body=None, accept="application/json"):
        headers = {"Authorization": "Bearer admin-token", "Accept": accept}
        headers["Content-Type"] = f"application/{'merge-patch+' if method == 'PATCH' else ''}json"
        if not hasattr(self._local, "connection"):
            address = urlsplit(self.server.url).netloc
            self._local.connection = http.client.HTTPSConnection(address, context=self._tls)
            self._opened.append(self._local.connection)
        connection = self._local.connection
        for _ in range(2):
            try:
                connection.request(method, path, body, headers)
                response = connection.getresponse()
                return response.status, response.read(), response.headers.get_all("Warning", [])
            except OSError:
                connection.close()  # the server may have closed it while it was idle
        connection.connect()  # raises if the server is gone
        return 500, b'{"message": "the server dropped the connection"}', []

    def close(self):
        self.pool.shutdown()
        for connection in self._opened:
            connection.close()


def edited(obj, edits):
    obj = clone(obj)
    for path, value in edits:
        *parents, last = [step[0] if isinstance(step, tuple) else step for step in path]
        # The server may have dropped what the path goes through. Both then get the same object.
        with suppress(LookupError, TypeError, AttributeError):
            parent = obj
            for step in parents:
                parent = parent.setdefault(step, {}) if isinstance(step, str) else parent[step]
            if value == REMOVE:
                del parent[last]
            elif isinstance(last, str) or isinstance(parent, list):
                parent[last] = clone(value)
    return obj


class Trial:
    def __init__(self, connections, seed):
        self._send, self._seed = connections.send, seed
        self._namespace = connections.server.namespace()
        resource = seed.resource
        base = f"/apis/{resource.group}" if resource.group else "/api"
        scope = f"/namespaces/{self._namespace}" if resource.namespaced else ""
        self._collection = f"{base}/{resource.version}{scope}/{resource.plural}"
        self._url = f"{self._collection}/{quote(seed.name.replace(NS, self._namespace))}"
        self._live = None
        # The reference's dry runs skip the range check of node ports, and leak some.
        self._for_real = resource.kind == "Service"
        self._query = "" if self._for_real else "?dryRun=All"
        self._map = map if self._for_real else connections.pool.map

    def run(self, cases):
        """The outcomes, by each case's key."""
        early = [case for case in cases if case.operation in ("create", "update-absent")]
        late = [case for case in cases if case.operation not in ("create", "update-absent")]
        outcomes = list(self._map(self._outcome, early))
        if late:
            try:
                refusal = self._store()
                outcomes += [refusal] * len(late) if refusal else self._map(self._outcome, late)
            finally:
                self._remove()
        return {case.key: outcome for case, outcome in zip(early + late, outcomes, strict=True)}

    def _encode(self, obj):
        return orjson.dumps(obj).replace(NS.encode(), self._namespace.encode())

    def _store(self):
        manifest = self._seed.manifest
        code, content, _ = self._send("POST", self._collection, self._encode(manifest))
        subresources = [each.name for each in self._seed.resource.subresources]
        for name in ("approval", "status") if "status" in manifest else ():
            if code < 300 and name in subresources:
                body = self._encode(orjson.loads(content) | {"status": manifest["status"]})
                code, content, _ = self._send("PUT", f"{self._url}/{name}", body)
        if code >= 300:
            return self._refusal(code, content) | {"seed refused": True}
        self._live = orjson.loads(content)
        if self._seed.resource.kind in _CONTROLLED:
            self._live = eventually(self._with_condition, what=f"a condition on {self._url}")
        return None

    def _with_condition(self):
        live = orjson.loads(self._send("GET", self._url)[1])
        return dig(live, "status", "conditions") and live

    def _remove(self, name=None):
        url = f"{self._collection}/{name}" if name else self._url
        query = "gracePeriodSeconds=0&propagationPolicy=Background"
        if b'"finalizers"' in self._send("DELETE", f"{url}?{query}")[1]:
            self._send("PATCH", url, b'{"metadata":{"finalizers":null}}')

    def _request(self, case):
        operation, manifest = case.operation, self._seed.manifest
        if operation == "create":
            body = self._encode(edited(manifest, case.edits))
            return "POST", self._collection + self._query, body
        if operation == "update-absent":
            return "PUT", self._url + self._query, self._encode(manifest)
        if operation in ("read", "table"):
            accept = _AS_TABLE if operation == "table" else "application/json"
            return "GET", f"{self._url}?includeObject=None", None, accept
        if operation == "select":
            value = dig(self._live, *case.edits[0][0])
            text = "" if value is None else str(value).lower() if value is True else str(value)
            selector = f"{case.field}={re.sub(r'[,=]', '', text)},metadata.name="
            selector += self._live["metadata"]["name"]
            return "GET", f"{self._collection}?fieldSelector={quote(selector)}"
        if operation.startswith("delete"):
            options = {"dryRun": ["All"], "propagationPolicy": _POLICIES.get(operation)}
            return "DELETE", self._url, orjson.dumps(options)
        live = self._live | {"metadata": self._live["metadata"] | {"managedFields": None}}
        url = self._url if operation == "update" else f"{self._url}/{operation}"
        return "PUT", url + self._query, self._encode(edited(live, case.edits))

    def _outcome(self, case):
        request = self._request(case)
        code, content, warnings = self._send(*request)
        if self._for_real and code < 300 and request[0] in ("POST", "PUT"):
            self._remove(orjson.loads(content)["metadata"]["name"])
            if self._live:
                self._store()
        if code >= 300:
            return self._refusal(code, content)
        said = sorted(warning.replace(self._namespace, NS) for warning in warnings)
        return {"code": code, "body": self._comparable(self._read(content), case), "warnings": said}

    def _read(self, content):
        return orjson.loads(_PICKED.sub("<picked>", content.decode().replace(self._namespace, NS)))

    def _refusal(self, code, content):
        body = self._read(content)
        causes = dig(body, "details", "causes") or () if code == 422 else ()
        found = sorted({comparable_cause(each, whole=False) for each in causes})
        return {"code": code, "causes": found, "message": body.get("message", "")[:600]}

    def _comparable(self, body, case):
        if case.operation == "select":
            return len(body["items"] or ())
        if case.operation == "table":
            columns = [each | {"description": ""} for each in body["columnDefinitions"]]
            text = _AGE.sub("<age>", orjson.dumps(body["rows"]).decode())
            for value in self._allocated(self._live, case):
                text = text.replace(value, "<allocated>")
            return {"columns": columns, "rows": orjson.loads(text)}
        metadata = body.get("metadata", {})
        for key in ("managedFields", "resourceVersion", "selfLink"):
            metadata.pop(key, None)
        if "generateName" in metadata and metadata.get("name") != self._seed.name:
            metadata["name"] = len(metadata["name"])
        if body.get("kind") == "Service":
            allocated = "|".join(map(re.escape, self._allocated(body, case))) or "$^"
            pattern = rf'(?<=Port":)(?:{allocated})\b|"(?:{allocated})"'
            text = re.sub(pattern, '"<allocated>"', orjson.dumps(body).decode())
            return orjson.loads(text)
        return body

    def _allocated(self, obj, case):
        """The addresses and ports in a Service that the server picked."""
        if obj.get("kind") != "Service":
            return []
        spec = obj["spec"]
        asked = edited(self._seed.manifest, case.edits).get("spec", {})
        return sorted(_held(spec) - _held(asked) - {"None"})


def _held(spec):
    ports = [port.get("nodePort") for port in spec.get("ports", ())]
    held = [spec.get("clusterIP"), *spec.get("clusterIPs", ()), spec.get("healthCheckNodePort")]
    return {str(value) for value in held + ports if value}
