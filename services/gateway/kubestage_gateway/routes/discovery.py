"""`/api`, `/apis` and the lists under them."""

from kubestage import codec
from kubestage.api.errors import method_not_allowed, not_acceptable, unavailable
from kubestage.codec.accept import parse_accept
from kubestage.discovery import Discovery, GroupVersion, local_versions
from kubestage.openapi import Document
from kubestage.runtime import Context
from kubestage_gateway.extensions import Extensions
from kubestage_gateway.request import MEDIA_TYPES, Request

_AGGREGATED = {"g": "apidiscovery.k8s.io", "v": "v2", "as": "APIGroupDiscoveryList"}
_AGGREGATED_SUFFIX = "".join(f";{key}={value}" for key, value in _AGGREGATED.items())
# Stands for the versions of a definition that cannot be read, and spares the rest of its group.
_UNREADABLE = "unreadable"


def _aggregated_media_type(accept: str) -> str | None:
    for accepted in parse_accept(accept):
        if accepted.media_type in MEDIA_TYPES and _AGGREGATED.items() <= accepted.params.items():
            return accepted.media_type
        if "as" not in accepted.params:
            break
    return None


def is_current(if_none_match: str, document: Document) -> bool:
    tags = (tag.strip().removeprefix("W/") for tag in if_none_match.split(","))
    return f'"{document.hash}"' in tags


class DiscoveryRoutes:
    def __init__(self, context: Context, extensions: Extensions, server_address: str) -> None:
        self._context = context
        self._extensions = extensions
        self._server_address = server_address
        self._made_from: tuple[object, ...] = ()
        self._unreadable: set[tuple[str, str]] = set()
        self._discovery = Discovery(())
        self._aggregated: dict[tuple[str, str], Document] = {}

    async def current(self) -> Discovery:
        catalog = await self._context.catalog.current()
        remote, unreadable = await self._extensions.versions(), self._extensions.unreadable
        if (sources := (catalog.tag, remote, unreadable)) != self._made_from:
            versions = [*local_versions(catalog.resources), *remote]
            self._unreadable = {*unreadable, *((g, _UNREADABLE) for g, _ in catalog.unreadable)}
            self._unreadable -= {(each.group, each.version) for each in versions}
            # Clients take a stale version to mean that they do not know all that there is.
            versions += (GroupVersion(*each, 0, 0, (), stale=True) for each in self._unreadable)
            self._discovery = Discovery(versions, self._server_address)
            self._made_from, self._aggregated = sources, {}
        return self._discovery

    async def serve(self, request: Request) -> bool:
        """False if there is no such document."""
        discovery, path = await self.current(), request.info.path.strip("/")
        if path in ("api", "apis") and (
            media_type := _aggregated_media_type(request.http.header(b"accept"))
        ):
            self._serve_aggregated(request, path, media_type)
            return True
        if (document := discovery.plain(path)) is None:
            match path.split("/"):
                case ["apis", group, version] if not self._unreadable.isdisjoint(
                    ((group, version), (group, _UNREADABLE))
                ):
                    raise unavailable(f"what defines {group}/{version} cannot be read", 0)
            return False
        if request.http.method != "GET" and path != "apis":
            raise method_not_allowed()
        if request.media_type() is None:
            listed = ", ".join(MEDIA_TYPES)
            raise not_acceptable(f"only the following media types are accepted: {listed}")
        if request.media_type() == codec.PROTOBUF:
            document["apiVersion"] = "v1"
        request.reply_object(200, document)
        return True

    def _serve_aggregated(self, request: Request, path: str, media_type: str) -> None:
        if (document := self._aggregated.get((path, media_type))) is None:
            body = codec.encode(self._discovery.aggregated(path), media_type)
            document = self._aggregated[path, media_type] = Document.of(body)
        request.allow_caching(b"public")
        request.reply_headers += [(b"etag", f'"{document.hash}"'.encode()), (b"vary", b"Accept")]
        if is_current(request.http.header(b"if-none-match"), document):
            request.reply(304, "", b"")
        else:
            request.reply(200, media_type + _AGGREGATED_SUFFIX, document.body)
