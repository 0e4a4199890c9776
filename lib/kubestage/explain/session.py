"""A connection to the server that a kubeconfig names."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from http.client import HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlsplit

import orjson

from kubestage.api.errors import ApiError
from kubestage.api.objects import Object, dig
from kubestage.codec.formats import AGGREGATED_DISCOVERY
from kubestage.explain import MEDIA_TYPE
from kubestage.explain.kubeconfigs import choose
from kubestage.local import LocalError

Headers = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Target:
    group: str
    version: str
    resource: str
    namespaced: bool
    verbs: Mapping[str, Sequence[str]] = field(default_factory=dict, compare=False)
    """By subresource, with `""` for the resource itself."""

    def path(self, namespace: str, *steps: str) -> str:
        root = ("apis", self.group) if self.group else ("api",)
        scope = ("namespaces", namespace) if self.namespaced and namespace else ()
        parts = (*root, self.version, *scope, self.resource, *filter(None, steps))
        return "".join(f"/{quote(part, safe='')}" for part in parts)


def _verbs(resource: Object) -> dict[str, Sequence[str]]:
    parts = (resource, *(resource.get("subresources") or ()))
    return {each.get("subresource", ""): each.get("verbs") or () for each in parts}


class Session:
    def __init__(self, kubeconfig: str | None, context: str | None = None) -> None:
        self._endpoint, self.namespace, self.kubeconfig = choose(kubeconfig, context)

    def request(
        self, method: str, path: str, body: object = None, headers: Headers = ()
    ) -> tuple[str, Any]:
        """The reply's media type, and its JSON. Raises ApiError for a refusal."""
        data, url = b"" if body is None else orjson.dumps(body), urlsplit(self._endpoint.url)
        sent = [*headers, ("User-Agent", "kubestage"), ("Content-Length", str(len(data)))]
        if authorization := self._endpoint.credentials.header():
            sent.append(("Authorization", authorization))
        try:
            with closing(
                HTTPSConnection(url.netloc, timeout=90, context=self._endpoint.tls())
            ) as link:
                link.putrequest(method, url.path.rstrip("/") + path)
                for name, value in sent:
                    link.putheader(name, value.encode())
                link.endheaders(data)
                reply = link.getresponse()
                media_type, content = reply.headers.get_content_type(), reply.read()
        except (OSError, ValueError, HTTPException) as error:
            raise LocalError(f"cannot talk to {self._endpoint.url}: {error}") from None
        if not media_type.endswith("json"):
            raise ApiError(reply.status, "", f"{path}: {reply.status} {reply.reason}")
        if reply.status >= 300:
            raise ApiError.from_status(orjson.loads(content))
        return media_type, orjson.loads(content)

    def find(self, path: str) -> Object | None:
        """None if it is not there, or may not be read."""
        try:
            found: Object = self.request("GET", path)[1]
        except ApiError as error:
            if error.code in (403, 404):
                return None
            raise
        return found

    def exists(self, path: str, headers: Headers = ()) -> bool | None:
        """None if it may not be read."""
        try:
            self.request("GET", path, headers=headers)
        except ApiError as error:
            if error.code >= 500:
                raise
            return None if error.code == 403 else False
        return True

    def explain(self, method: str, path: str, body: object, headers: Headers) -> Object:
        # Another server would take no notice of the header, and do what was only asked about.
        if self.request("GET", "/version", headers=headers)[0] != MEDIA_TYPE:
            raise LocalError(f"{self._endpoint.url} is not kubestage, and cannot explain requests")
        answer: Object = self.request(method, path, body, headers)[1]
        return answer

    @cached_property
    def _served(self) -> Sequence[tuple[Target, Object]]:
        """Preferred versions first."""
        return [
            (
                Target(
                    name,
                    version["version"],
                    each["resource"],
                    each["scope"] == "Namespaced",
                    _verbs(each),
                ),
                each,
            )
            for root in ("/api", "/apis")
            for group in self.request("GET", root, headers=[("Accept", AGGREGATED_DISCOVERY)])[1][
                "items"
            ]
            for name in [group["metadata"].get("name", "")]
            for version in group.get("versions") or ()
            for each in version.get("resources") or ()
        ]

    def listable(self) -> list[Target]:
        """One version of each namespaced resource that holds objects."""
        served = reversed([target for target, _ in self._served if target.namespaced])
        preferred = {(each.group, each.resource): each for each in served}
        return [t for t in reversed(preferred.values()) if {"list", "delete"} <= {*t.verbs[""]}]

    def named(self, text: str) -> Target:
        """By plural, singular, kind or short name, with or without its group, as kubectl does."""
        name, dot, group = text.lower().partition(".")
        for target, facts in self._served:
            known = (target.resource, facts.get("singularResource"), *facts.get("shortNames", ()))
            if name in known and (not dot or group == target.group):
                return target
        raise LocalError(f"the server has no resource type {text!r}")

    def of_object(self, obj: Object) -> Target:
        group, _, version = obj["apiVersion"].rpartition("/")
        for target, facts in self._served:
            kind = dig(facts, "responseKind", "kind")
            if (target.group, target.version, kind) == (group, version, obj["kind"]):
                return target
        raise LocalError(f"the server has no kind {obj['kind']!r} in {obj['apiVersion']!r}")
