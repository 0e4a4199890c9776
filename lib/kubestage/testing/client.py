"""Just enough of a client to arrange a test and to look at what it did."""

import http.client
import os
import threading
import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import orjson

from kubestage.api.errors import ApiError
from kubestage.api.objects import Object, dig
from kubestage.pki import KeyPair, kubeconfig
from kubestage.testing.manifests import read_manifests
from kubestage.testing.models import as_object, plain
from kubestage.tls import client_context

T = TypeVar("T")

_PATIENCE = 30.0
_APPLY = "?fieldManager=kubestage-testing&force=true&fieldValidation=Strict"
# What `kubectl get -o yaml` adds, and an apply may not carry.
_SERVER_SET = ("resourceVersion", "uid", "managedFields", "creationTimestamp", "generation")


class Client:
    """One user of a test server. Its calls block, and raise ApiError for a refusal."""

    def __init__(self, url: str, authority: bytes, identity: KeyPair, folder: Path) -> None:
        self.url = url
        self.kubeconfig = folder / "kubeconfig"
        """For any other client to act as this user."""
        self.tls_files = (folder / "authority.crt", *identity.write(folder / "client"))
        """The server's authority, and this user's certificate and key."""
        self.tls_files[0].write_bytes(authority)
        self.ssl_context = client_context(authority, self.tls_files[1:])
        self.kubeconfig.write_bytes(kubeconfig(url, authority, identity))

    def request(
        self, method: str, path: str, body: object = None, content_type: str | None = None
    ) -> Any:
        """The reply, parsed if it is JSON. A PATCH is a merge patch unless told otherwise."""
        usual = "application/merge-patch+json" if method == "PATCH" else "application/json"
        return self._send(method, path, body, {"Content-Type": content_type or usual})

    def _send(self, method: str, path: str, body: object, headers: dict[str, str]) -> Any:
        connection = http.client.HTTPSConnection(
            urlsplit(self.url).netloc, timeout=2 * _PATIENCE, context=self.ssl_context
        )
        with closing(connection):
            encoded = None if body is None else orjson.dumps(body, default=plain)
            connection.request(method, path, encoded, headers)
            response = connection.getresponse()
            content = response.read()
        is_json = response.headers.get_content_type() == "application/json"
        if response.status >= 400 and is_json:
            raise ApiError.from_status(orjson.loads(content))
        if response.status >= 400:
            raise ApiError(response.status, response.reason, content.decode(errors="replace"))
        return orjson.loads(content) if is_json else content.decode(errors="replace")

    def path(self, obj: Any, namespace: str = "default") -> str:
        """Where an object lives, or its collection if it has no name."""
        obj = as_object(obj)
        version, kind, metadata = obj["apiVersion"], obj["kind"], obj.get("metadata") or {}
        path = f"/apis/{version}" if "/" in version else f"/api/{version}"
        served = (self.find(path) or {}).get("resources", ())
        resource = next((r for r in served if r["kind"] == kind and "/" not in r["name"]), None)
        if resource is None:
            raise ApiError(404, "NotFound", f"{kind} is not served in {version}")
        if resource["namespaced"]:
            path += f"/namespaces/{_segment(metadata.get('namespace') or namespace)}"
        path += f"/{resource['name']}"
        return f"{path}/{_segment(metadata['name'])}" if metadata.get("name") else path

    def find(self, path: str) -> Any:
        """What is at a path, or None."""
        try:
            return self.request("GET", path)
        except ApiError as error:
            if error.code != 404:
                raise
        return None

    def apply(self, obj: Any, namespace: str = "default") -> Object:
        """Creates or updates it. A definition's resource is served once this returns."""
        stored = self._apply(obj := as_object(obj), namespace)
        if not _holds(stored.get("status"), obj.get("status")):
            why = f"apply does not write a {obj['kind']}'s status: call set_status too"
            warnings.warn(why, stacklevel=2)
        return stored

    def set_status(self, obj: Any, status: Any = None, namespace: str = "default") -> Object:
        """Merges `status`, or else the object's own, into that of the stored object."""
        obj = as_object(obj)
        if status is None and (status := obj.get("status")) is None:
            raise ValueError("give a status, or an object that has one")
        path = f"{self.path(obj, namespace)}/status?fieldValidation=Strict"
        stored: Object = self.request("PATCH", path, {"status": status})
        return stored

    def _apply(self, obj: Object, namespace: str) -> Object:
        metadata = {k: v for k, v in obj.get("metadata", {}).items() if k not in _SERVER_SET}
        path, obj = self.path(obj, namespace), obj | {"metadata": metadata}
        stored: Object
        if metadata.get("name"):
            stored = self.request("PATCH", path + _APPLY, obj, "application/apply-patch+yaml")
        else:
            stored = self.request("POST", path + "?fieldValidation=Strict", obj)
        if obj["kind"] == "CustomResourceDefinition":
            stored = self.wait(lambda: _established(self.request("GET", path)))
        if obj["kind"] == "Namespace":
            self._namespace_made(stored["metadata"]["name"])
        return stored

    def _namespace_made(self, name: str) -> None:
        """Lets a server wait for what its controllers put in a namespace."""

    def load(
        self,
        *paths: str | Path,
        namespace: str = "default",
        changing: Callable[[Object], Object] = dict,
    ) -> list[Object]:
        """Applies the manifests in files and folders, those that others may need first."""
        stored = []
        for file, obj in read_manifests(paths):
            try:
                stored.append(self._apply(changing(obj), namespace))
            except ApiError as error:
                error.add_note(f"{file}: {obj['kind']} {obj['metadata'].get('name', '')}")
                raise
        return stored

    @staticmethod
    def wait(condition: Callable[[], T | None], timeout: float = _PATIENCE) -> T:
        """Calls `condition` until it returns something true, and returns that."""
        # A test may have frozen `time`, or patched its `sleep`.
        give_up, pause = os.times().elapsed + timeout, 0.002
        while not (result := condition()):
            if os.times().elapsed > give_up:
                raise TimeoutError(f"the condition did not hold within {timeout:g} s")
            threading.Event().wait(pause := min(pause * 1.5, 0.1))
        return result


def _holds(stored: Any, given: Any) -> bool:
    """Generators write empty values, which mean nothing."""
    if isinstance(given, dict):
        return all(_holds(dig(stored, key), value) for key, value in given.items())
    return not given or (bool(stored) if isinstance(given, list) else stored == given)


def _segment(name: object) -> str:
    return quote(str(name), safe=":")


def _established(definition: Object) -> Object | None:
    conditions = {each["type"]: each for each in dig(definition, "status", "conditions") or ()}
    if dig(conditions, "NamesAccepted", "status") == "False":
        raise ApiError(409, "Conflict", conditions["NamesAccepted"]["message"])
    return definition if dig(conditions, "Established", "status") == "True" else None
