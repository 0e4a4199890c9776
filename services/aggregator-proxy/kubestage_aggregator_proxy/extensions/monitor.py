"""Checks each extension server: keeps its Available condition, and its documents."""

import asyncio
import hashlib
import logging
from contextlib import suppress
from functools import partial

import orjson
from prometheus_client import Gauge

from kubestage.api.objects import Object, dig, timestamp
from kubestage.api.users import MASTERS, new_user
from kubestage.meters import Count
from kubestage.pb.proxy_pb2 import Extension, Extensions, ExtensionsRequest
from kubestage.runtime import Context
from kubestage.tasks import detach, keep_running
from kubestage.webhooks import Service, ServiceResolver, WebhookError
from kubestage_aggregator_proxy.extensions.servers import (
    API_SERVICES,
    SERVICE_LABEL,
    ExtensionServers,
    availability,
    service_of,
)
from kubestage_aggregator_proxy.identity import identity_headers
from kubestage_aggregator_proxy.upstream import Target, UpstreamError

log = logging.getLogger(__name__)

_IDENTITY = identity_headers(new_user("system:kube-aggregator", groups=[MASTERS]))
_JSON = b"application/json"
_AGGREGATED = _JSON + b";g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_LARGEST_DOCUMENT = 32 << 20
_ANSWER_SECONDS = 5.0
_CHECK_SECONDS = 30.0
_FIRST_RETRY_SECONDS = 0.25
_IS_UNAVAILABLE = Gauge(
    "aggregator_unavailable_apiservice", "1 while it is not available.", ("name",)
)
# The library would refuse two families of one name, since it leaves out a counter's `_total`.
_OUTAGES = Count(
    "aggregator_unavailable_apiservice_total",
    "Times that it stopped being available.",
    ("name", "reason"),
    is_typed=False,
)


def _measure(name: str, old: Object | None, new: Object | None) -> None:
    was, now = (availability(each).get("status") if each else None for each in (old, new))
    _IS_UNAVAILABLE.labels(name).set(now == "False")
    if new is None:
        _IS_UNAVAILABLE.remove(name)
    elif (was, now) == ("True", "False"):
        _OUTAGES.add(name, availability(new).get("reason", ""))


class _Unavailable(Exception):
    """Its arguments are the condition's reason and message."""


class _Watched:
    """One APIService. Each has its own task, so that a slow server holds up no other."""

    task: asyncio.Task[None]

    def __init__(self, name: str, spec: Object, service: Service) -> None:
        self.name, self.spec, self.service = name, spec, service
        self.due = asyncio.Event()
        self.discovery = Extension(name=name, stale=True)
        self.openapi = Extension(name=name)
        self.digests = (b"", b"")

    def documents_changed(self) -> None:
        first, second = (
            hashlib.sha256(each.SerializeToString()).digest()
            for each in (self.discovery, self.openapi)
        )
        self.digests = (first, second)


class Monitor:
    def __init__(self, context: Context, servers: ExtensionServers) -> None:
        self._context = context
        self._servers = servers
        self._watched: dict[str, _Watched] = {}
        servers.api_services.on_change(self._api_service_changed)
        servers.services.on_change(self._backend_changed)
        servers.slices.on_change(self._backend_changed)

    def _api_service_changed(self, old: Object | None, new: Object | None) -> None:
        name = dig(new or old, "metadata", "name")
        _measure(name, old, new)
        if watched := self._watched.get(name):
            if new and new["spec"] == watched.spec:
                if not availability(new):
                    watched.due.set()
                return
            self._watched.pop(name).task.cancel()
        if new and (service := service_of(new)):
            watched = self._watched[name] = _Watched(name, new["spec"], service)
            watched.task = detach(keep_running(f"checking {name}", partial(self._follow, watched)))

    def _backend_changed(self, old: Object | None, new: Object | None) -> None:
        metadata = dig(new or old, "metadata")
        names = (metadata["name"], dig(metadata, "labels", SERVICE_LABEL))
        for watched in self._watched.values():
            if watched.service.namespace == metadata["namespace"] and watched.service.name in names:
                watched.due.set()

    async def stop(self) -> None:
        for watched in self._watched.values():
            watched.task.cancel()

    async def describe(self, request: ExtensionsRequest) -> Extensions:
        watched = [self._watched[name] for name in sorted(self._watched)]
        tag = hashlib.sha256(
            b"".join(each.digests[request.openapi] for each in watched)
        ).hexdigest()
        if tag == request.known_tag:
            return Extensions(tag=tag)
        described = [each.openapi if request.openapi else each.discovery for each in watched]
        return Extensions(tag=tag, extensions=described)

    async def _follow(self, watched: _Watched) -> None:
        retry = _FIRST_RETRY_SECONDS
        while True:
            watched.due.clear()
            try:
                target = await self._check(watched)
            except _Unavailable as problem:
                watched.discovery.stale = True
                watched.documents_changed()
                await self._report(watched.name, "False", *problem.args)
                pause = retry = min(retry * 1.5, _CHECK_SECONDS)
            else:
                watched.documents_changed()
                await self._report(watched.name, "True", "Passed", "all checks passed")
                await self._fetch_openapi(watched, target)
                watched.documents_changed()
                pause, retry = _CHECK_SECONDS, _FIRST_RETRY_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await watched.due.wait()

    async def _check_service(self, service: Service) -> None:
        servers, what = self._servers, f'service/{service.name} in "{service.namespace}"'
        if (found := await servers.services.find(service.name, service.namespace)) is None:
            raise _Unavailable("ServiceNotFound", f"{what} is not present")
        if dig(found, "spec", "type") != "ClusterIP":
            return
        port = next(
            (p for p in found["spec"].get("ports") or () if p["port"] == service.port), None
        )
        if port is None:
            raise _Unavailable(
                "ServicePortError", f"{what} is not listening on port {service.port}"
            )
        await servers.slices.catch_up()
        slices = await servers.slices_in(service.namespace)
        if all(dig(each, "metadata", "labels", SERVICE_LABEL) != service.name for each in slices):
            raise _Unavailable("EndpointsNotFound", f"cannot find endpointslices for {what}")
        try:
            await ServiceResolver(servers.services.find, servers.slices_in).resolve(service)
        except WebhookError:
            why = f'have no addresses with port name "{port.get("name", "")}"'
            raise _Unavailable("MissingEndpoints", f"endpointslices for {what} {why}") from None

    async def _check(self, watched: _Watched) -> Target:
        await self._check_service(watched.service)
        path = f"/apis/{watched.spec.get('group', '')}/{watched.spec['version']}"
        try:
            target = await self._servers.target(watched.spec, watched.service)
            plain = await self._fetch(target, path)
        except UpstreamError as error:
            # No address is named: replicas that tried different ones must agree on the text.
            where = f"https://{watched.service.host}:{watched.service.port}{path}"
            why = f"failing or missing response from {where}: {error}"
            raise _Unavailable("FailedDiscoveryCheck", why) from None
        aggregated = await self._optional(target, "/apis", _AGGREGATED)
        is_aggregated = aggregated.get("kind") == "APIGroupDiscoveryList"
        watched.discovery.discovery = orjson.dumps(aggregated if is_aggregated else plain)
        watched.discovery.stale = False
        return target

    async def _fetch_openapi(self, watched: _Watched, target: Target) -> None:
        if version_2 := await self._optional(target, "/openapi/v2"):
            watched.openapi.openapi_v2 = orjson.dumps(version_2)
        root = f"apis/{watched.spec.get('group', '')}/{watched.spec['version']}"
        url = dig(await self._optional(target, "/openapi/v3"), "paths", root, "serverRelativeURL")
        if isinstance(url, str) and url.partition("?")[0] == f"/openapi/v3/{root}":
            watched.openapi.openapi_v3_url = url

    async def _optional(self, target: Target, path: str, accept: bytes = _JSON) -> Object:
        with suppress(UpstreamError):
            return await self._fetch(target, path, accept)
        return {}

    async def _fetch(self, target: Target, path: str, accept: bytes = _JSON) -> Object:
        """Empty if the server answers with success, but not with a JSON object."""
        headers = [(b"accept", accept), *_IDENTITY]
        try:
            async with (
                asyncio.timeout(_ANSWER_SECONDS),
                self._servers.upstream.request(target, "GET", path, headers) as reply,
            ):
                body = await reply.read_all(_LARGEST_DOCUMENT)
        except TimeoutError:
            raise UpstreamError("timed out") from None
        if reply.code // 100 != 2:
            raise UpstreamError(f"bad status: {reply.code}")
        with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
            if isinstance(document := orjson.loads(body), dict) and orjson.dumps(document):
                return document
        return {}

    async def _report(self, name: str, status: str, reason: str, message: str) -> None:
        if (current := self._servers.api_services.get(name)) is None:
            return
        old = availability(current)
        since = old.get("lastTransitionTime") if old.get("status") == status else None
        new = {"type": "Available", "status": status, "lastTransitionTime": since or timestamp()}
        new |= {"reason": reason, "message": message}
        if new != old:
            others = [c for c in dig(current, "status", "conditions") or () if c is not old]
            changed = current | {"status": {"conditions": [new, *others]}}
            await self._context.registry.update(API_SERVICES, changed, "status")
            log.info(
                "%s is %s", name, "available" if status == "True" else f"unavailable: {reason}"
            )
