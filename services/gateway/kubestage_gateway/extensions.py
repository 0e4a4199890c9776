"""Which group versions extension servers have, and what they say that they serve."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import orjson

from kubestage.api.errors import ApiError
from kubestage.api.names import dns_subdomain
from kubestage.api.objects import GroupVersionResource, Object
from kubestage.contracts.proxy import DESCRIBE_EXTENSIONS
from kubestage.discovery import GroupVersion, extension_version
from kubestage.pb import proxy_pb2
from kubestage.runtime import Context

_API_SERVICES = GroupVersionResource("apiregistration.k8s.io", "v1", "apiservices")


class Specifications(NamedTuple):
    tag: str = ""
    v2: Sequence[Object] = ()
    v3: Mapping[str, str] = {}
    only_v2: Mapping[str, Object] = {}


class Extensions:
    def __init__(self, context: Context) -> None:
        self.remote: dict[tuple[str, str], Object] = {}
        """The spec of each APIService that names a Service, by group and version."""
        self._context = context
        self._described = proxy_pb2.Extensions()
        self._versions: Sequence[GroupVersion] | None = None
        self._specifications = Specifications()
        self._mirror = context.mirror(_API_SERVICES, lambda obj: obj.get("spec") or {})
        self._mirror.on_change(self._changed)

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if old and self.remote.pop((old.get("group", ""), old.get("version", "")), None):
            self._versions = None
        # The API for undoing a mistaken APIService must not be taken away by one.
        if new and new.get("service") and new.get("group") not in (None, _API_SERVICES.group):
            self.remote[new["group"], new.get("version", "")] = new
            self._versions = None

    async def has(self, group: str, version: str) -> bool:
        """False is certain."""
        if (group, version) not in self.remote:
            await self._mirror.catch_up()
        return (group, version) in self.remote

    def require_readable(self, group: str, version: str) -> None:
        if (group, version) in self.unreadable:
            raise self._mirror.cannot_read(f"{version}.{group}")

    @property
    def unreadable(self) -> list[tuple[str, str]]:
        """The group and version of each APIService that cannot be read, and may name a Service."""
        named = (name.partition(".") for name in sorted(self._mirror.unreadable("")))
        return [
            (g, version) for version, _, g in named if g and not dns_subdomain(f"{version}.{g}")
        ]

    async def _describe(self, known_tag: str, openapi: bool) -> proxy_pb2.Extensions | None:
        """None if nothing is new. Without aggregator-proxy, the last answer goes on serving."""
        if self._context.replicas(DESCRIBE_EXTENSIONS.stage):
            request = proxy_pb2.ExtensionsRequest(known_tag=known_tag, openapi=openapi)
            with suppress(ApiError):
                reply = await self._context.call(DESCRIBE_EXTENSIONS, request)
                return None if reply.tag == known_tag else reply
        return None

    async def versions(self) -> Sequence[GroupVersion]:
        await self._mirror.catch_up()
        if self.remote and (described := await self._describe(self._described.tag, False)):
            self._described, self._versions = described, None
        if self._versions is None:
            known = {each.name: each for each in self._described.extensions}
            self._versions = [
                _version(spec, known.get(f"{version}.{group}", proxy_pb2.Extension()))
                for (group, version), spec in self.remote.items()
            ]
        return self._versions

    async def converts(self, path: str) -> bool:
        """Whether this is the path of a v3 document that is made here, from a server's v2."""
        root = path.strip("/").removeprefix("openapi/v3/")
        return path.startswith("/openapi/") and root in (await self.specifications()).only_v2

    async def specifications(self) -> Specifications:
        if not self.remote:
            return Specifications()
        if described := await self._describe(self._specifications.tag, True):
            by_root = {
                "apis/{2}/{0}".format(*each.name.partition(".")): each
                for each in described.extensions
            }
            texts = dict.fromkeys(each.openapi_v2 for each in described.extensions)
            v2 = {text: orjson.loads(text) for text in texts if text}
            v3 = {
                root: each.openapi_v3_url for root, each in by_root.items() if each.openapi_v3_url
            }
            only_v2 = {
                root: v2[each.openapi_v2]
                for root, each in by_root.items()
                if each.openapi_v2 and root not in v3
            }
            self._specifications = Specifications(described.tag, list(v2.values()), v3, only_v2)
        return self._specifications


def _version(spec: Object, described: proxy_pb2.Extension) -> GroupVersion:
    return extension_version(
        spec["group"],
        spec.get("version", ""),
        spec.get("groupPriorityMinimum", 0),
        spec.get("versionPriority", 0),
        orjson.loads(described.discovery) if described.discovery else None,
        described.stale,
    )
