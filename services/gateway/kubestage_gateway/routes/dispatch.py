"""Sends a request to an extension server, else to the registry, else to a page."""

from functools import cache

from kubestage import schema
from kubestage.api.errors import NoSuchPath, no_such_path
from kubestage_gateway.extensions import Extensions
from kubestage_gateway.request import Handler, Request, only_if
from kubestage_gateway.requestinfo import STREAMING_SUBRESOURCES
from kubestage_gateway.routes.discovery import DiscoveryRoutes
from kubestage_gateway.routes.forwarding import Forwarding

_NOT_FOUND = "404 page not found\n"


@cache
def _built_in() -> set[tuple[str, str]]:
    return {(resource.group, resource.version) for resource in schema.all_resources()}


def _unknown(request: Request, group: str) -> None:
    if any(group == known for known, _ in _built_in()):
        raise no_such_path()
    request.reply_text(404, _NOT_FOUND)


async def _nowhere(request: Request) -> None:
    request.reply_text(404, _NOT_FOUND)


def dispatch(
    extensions: Extensions,
    forwarding: Forwarding,
    resources: Handler,
    discovery: DiscoveryRoutes,
    pages: Handler,
) -> Handler:
    built_in = _built_in()

    async def is_remote(group: str, version: str) -> bool:
        if (group, version) in built_in:
            return (group, version) in extensions.remote
        return await extensions.has(group, version)

    async def resource(request: Request) -> None:
        info = request.info
        version = (info.group, info.version)
        if version in extensions.remote:
            return await forwarding.to_extension(request, *version)
        if not info.group and info.subresource in STREAMING_SUBRESOURCES:
            return await forwarding.to_workload(request)
        try:
            return await resources(request)
        except NoSuchPath:
            if version in built_in:
                raise
        # Its APIService may have been made a moment ago, through another replica.
        if await extensions.has(*version):
            return await forwarding.to_extension(request, *version)
        extensions.require_readable(*version)
        return _unknown(request, info.group)

    async def other(request: Request) -> None:
        match request.info.path.strip("/").split("/"):
            case ["apis", group, version] | ["openapi", "v3", "apis", group, version] if (
                await is_remote(group, version) and not await extensions.converts(request.info.path)
            ):
                await forwarding.to_extension(request, group, version)
            case ["apis"] if request.info.path.endswith("//"):
                await _nowhere(request)
            case ["api" | "apis" as root, *steps]:
                if not await discovery.serve(request):
                    _unknown(request, steps[0] if root == "apis" else "")
            case _:
                await pages(request)

    known = only_if(lambda request: request.info.is_resource, resource, other)
    return only_if(lambda request: request.info.path.startswith("//"), _nowhere, known)
