"""Finds an APIService's server, and forwards requests to it in their callers' names."""

import base64

from kubestage.api.objects import GroupVersionResource, Object, dig
from kubestage.runtime import Context
from kubestage.webhooks import Endpoint, Service, ServiceResolver, WebhookError
from kubestage_aggregator_proxy import flags
from kubestage_aggregator_proxy.caller import Caller
from kubestage_aggregator_proxy.identity import ClientKeys, identity_headers
from kubestage_aggregator_proxy.upstream import Target, Upstream, UpstreamError

API_SERVICES = GroupVersionResource("apiregistration.k8s.io", "v1", "apiservices")
SERVICE_LABEL = "kubernetes.io/service-name"

_SERVICES = GroupVersionResource("", "v1", "services")
_SLICES = GroupVersionResource("discovery.k8s.io", "v1", "endpointslices")
_TEXT = b"text/plain; charset=utf-8"
_NO_REDIRECTS = b"the backend attempted to redirect this request, which is not permitted"


def _trimmed(obj: Object) -> Object:
    """A large cluster has many of these, and most of each is of no use here."""
    metadata = obj["metadata"]
    kept = {"name": metadata["name"], "namespace": metadata.get("namespace", "")}
    if owner := dig(metadata, "labels", SERVICE_LABEL):
        kept["labels"] = {SERVICE_LABEL: owner}
    for endpoint in obj.get("endpoints") or ():
        endpoint.pop("targetRef", None)
    return obj | {"metadata": kept}


def service_of(api_service: Object) -> Service | None:
    named = dig(api_service, "spec", "service")
    return Service(named["namespace"], named["name"], named.get("port") or 443) if named else None


def availability(api_service: Object) -> Object:
    conditions = dig(api_service, "status", "conditions") or ()
    return next((each for each in conditions if each.get("type") == "Available"), {})


class ExtensionServers:
    def __init__(self, context: Context, upstream: Upstream) -> None:
        settings = context.settings
        self.upstream = upstream
        self.api_services = context.mirror(API_SERVICES, lambda obj: obj)
        self.services = context.mirror(_SERVICES, _trimmed)
        self.slices = context.mirror(_SLICES, _trimmed)
        routed = self.slices_in if settings[flags.ROUTING] else None
        self._resolver = ServiceResolver(self.services.find, routed)
        self._keys = ClientKeys(settings[flags.PROXY_CERT], settings[flags.PROXY_KEY])
        self._reject_redirects = settings[flags.REJECT_REDIRECTS]

    async def slices_in(self, namespace: str) -> list[Object]:
        await self.slices.until_fresh()
        return list(self.slices.readable(namespace).values())

    async def target(self, spec: Object, service: Service) -> Target:
        """Raises UpstreamError."""
        try:
            tls = Endpoint(
                "",
                base64.b64decode(spec.get("caBundle") or ""),
                self._keys.current()[1],
                server_name=service.host,
                verify=not spec.get("insecureSkipTLSVerify"),
            ).tls()
            return Target(*await self._resolver.resolve(service), tls, service.host)
        except WebhookError as error:
            raise UpstreamError(str(error)) from None

    def _available(self, name: str) -> Object | None:
        found = self.api_services.get(name)
        return found if found and availability(found).get("status") == "True" else None

    async def forward(self, caller: Caller) -> None:
        head = caller.head
        await self.api_services.until_fresh()
        if (api_service := self._available(head.api_service)) is None:
            await self.api_services.catch_up()
            api_service = self._available(head.api_service)
        if api_service is None or (service := service_of(api_service)) is None:
            return await caller.answer(503, _TEXT, b"service unavailable\n")
        headers = caller.onward_headers() + identity_headers(head.user)
        with caller.calling("extension server", head.api_service, api_service=head.api_service):
            target = await self.target(api_service["spec"], service)
            sent = self.upstream.request(target, head.method, head.target, headers, caller.body)
            async with sent as reply:
                if self._reject_redirects and reply.code // 100 == 3 and reply.header(b"location"):
                    return await caller.answer(502, _TEXT, _NO_REDIRECTS)
                return await caller.relay(reply)
