"""An extension server for `kubectl top` and autoscalers.

Pods' figures come from their kubelets. Every node is given this machine's load.

    python examples/metrics_server.py --kubeconfig FILE --cert FILE --key FILE --port 8443

It shows the two things that any extension server must do: believe identity headers only from the
front proxy's certificate, and ask the API server whether that user may make the request.
docs/aggregation.md says how to register it.
"""

import argparse
import asyncio
import json
import ssl
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote, unquote, urlencode

import aiohttp
import psutil
from aiohttp import web

from kubestage.api.objects import Object, dig, timestamp
from kubestage.webhooks import Kubeconfig

GROUP, VERSION = "metrics.k8s.io", "v1beta1"
ROOT = f"/apis/{GROUP}/{VERSION}"
TRUST = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"
REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def failure(code: int, reason: str, message: str) -> web.Response:
    status = {"kind": "Status", "apiVersion": "v1", "status": "Failure"}
    return web.json_response(
        status | {"reason": reason, "message": message, "code": code}, status=code
    )


class MetricsServer:
    trust: dict[str, str]

    def __init__(self, session: aiohttp.ClientSession, kubeconfig: str) -> None:
        self._session = session
        self._api = Kubeconfig(kubeconfig).endpoint()

    async def ask(self, method: str, path: str, body: Object | None = None) -> Any:
        token = self._api.credentials.header()
        headers = {"Authorization": token} if token else {}
        async with self._session.request(
            method, self._api.url + path, json=body, headers=headers, ssl=self._api.tls()
        ) as reply:
            reply.raise_for_status()
            return await reply.json()

    def _setting(self, name: str) -> list[str]:
        values: list[str] = json.loads(self.trust.get(f"requestheader-{name}", "[]"))
        return values

    def _caller(self, request: web.Request) -> Object | None:
        """TLS has checked who signed the certificate. Here it is checked whom it names."""
        subject = (request.get_extra_info("peercert") or {}).get("subject", ())
        names = {value for part in subject for key, value in part if key == "commonName"}
        allowed = self._setting("allowed-names")
        if not names or (allowed and names.isdisjoint(allowed)):
            return None

        def values(setting: str) -> list[str]:
            return [v for name in self._setting(setting) for v in request.headers.getall(name, ())]

        extra: dict[str, list[str]] = {}
        for prefix in map(str.lower, self._setting("extra-headers-prefix")):
            for name, value in request.headers.items():
                if name.lower().startswith(prefix):
                    extra.setdefault(unquote(name.lower().removeprefix(prefix)), []).append(value)
        users = values("username-headers")
        return (
            {"user": users[0], "groups": values("group-headers"), "extra": extra} if users else None
        )

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if (caller := self._caller(request)) is None:
            return failure(401, "Unauthorized", "only the front proxy may call this server")
        wanted: Object = {"nonResourceAttributes": {"verb": "get", "path": request.path}}
        if resource := request.match_info.get("resource"):
            name = request.match_info.get("name", "")
            what = {"group": GROUP, "version": VERSION, "resource": resource, "name": name}
            what["namespace"] = request.match_info.get("namespace", "")
            wanted = {"resourceAttributes": what | {"verb": "get" if name else "list"}}
        review = await self.ask("POST", REVIEWS, {"spec": caller | wanted})
        if not review["status"]["allowed"]:
            return failure(403, "Forbidden", f"{caller['user']} may not read {request.path}")
        return await handler(request)

    async def resources(self, request: web.Request) -> web.Response:
        nodes = {"name": "nodes", "singularName": "", "namespaced": False, "kind": "NodeMetrics"}
        pods = {"name": "pods", "singularName": "", "namespaced": True, "kind": "PodMetrics"}
        listed = {
            "groupVersion": f"{GROUP}/{VERSION}",
            "resources": [nodes | {"verbs": ["get", "list"]}, pods | {"verbs": ["list"]}],
        }
        return web.json_response({"kind": "APIResourceList", "apiVersion": "v1"} | listed)

    async def nodes(self, request: web.Request) -> web.Response:
        usage = {
            "cpu": f"{round(psutil.getloadavg()[0] * 1000)}m",
            "memory": f"{psutil.virtual_memory().used >> 10}Ki",
        }
        reading = {"timestamp": timestamp(), "window": "1m", "usage": usage}
        names = [
            node["metadata"]["name"] for node in (await self.ask("GET", "/api/v1/nodes"))["items"]
        ]
        items = {name: {"metadata": {"name": name}, **reading} for name in names}
        typed = {"apiVersion": f"{GROUP}/{VERSION}"}
        if (name := request.match_info.get("name")) is None:
            return web.json_response(
                typed | {"kind": "NodeMetricsList", "items": [*items.values()]}
            )
        if name not in items:
            return failure(404, "NotFound", f'nodes.{GROUP} "{name}" not found')
        return web.json_response(typed | {"kind": "NodeMetrics"} | items[name])

    async def pods(self, request: web.Request) -> web.Response:
        namespace = quote(request.match_info.get("namespace", ""), safe="")
        query = urlencode({"labelSelector": request.query.get("labelSelector", "")})
        scope = f"/namespaces/{namespace}" if namespace else ""
        pods = (await self.ask("GET", f"/api/v1{scope}/pods?{query}"))["items"]
        wanted = {pod["metadata"]["uid"]: pod["metadata"] for pod in pods}
        items = []
        for node in {pod["spec"].get("nodeName") for pod in pods} - {None}:
            path = f"/api/v1/nodes/{node}/proxy/stats/summary?only_cpu_and_memory=true"
            for pod in (await self.ask("GET", path))["pods"]:
                containers = [*filter(None, map(container_usage, pod.get("containers") or ()))]
                if containers and (metadata := wanted.get(pod["podRef"]["uid"])):
                    known = {key: metadata.get(key) for key in ("name", "namespace", "labels")}
                    reading = {"timestamp": timestamp(), "window": "15s", "containers": containers}
                    items.append({"metadata": known, **reading})
        typed = {"apiVersion": f"{GROUP}/{VERSION}", "kind": "PodMetricsList"}
        return web.json_response(typed | {"items": items})


def container_usage(stats: Object) -> Object | None:
    """None until the kubelet has measured it twice."""
    cpu, memory = dig(stats, "cpu", "usageNanoCores"), dig(stats, "memory", "workingSetBytes")
    if cpu is None or memory is None:
        return None
    return {"name": stats["name"], "usage": {"cpu": f"{cpu}n", "memory": str(memory)}}


async def main(options: argparse.Namespace) -> None:
    async with aiohttp.ClientSession() as session:
        server = MetricsServer(session, options.kubeconfig)
        server.trust = (await server.ask("GET", TRUST))["data"]
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(options.cert, options.key)
        tls.load_verify_locations(cadata=server.trust["requestheader-client-ca-file"])
        tls.verify_mode = ssl.CERT_OPTIONAL
        app = web.Application(middlewares=[server.guard])
        app.router.add_get(ROOT, server.resources)
        app.router.add_get(ROOT + "/{resource:nodes}", server.nodes)
        app.router.add_get(ROOT + "/{resource:nodes}/{name}", server.nodes)
        app.router.add_get(ROOT + "/{resource:pods}", server.pods)
        app.router.add_get(ROOT + "/namespaces/{namespace}/{resource:pods}", server.pods)
        runner = web.AppRunner(app)
        await runner.setup()
        await web.TCPSite(runner, options.host, options.port, ssl_context=tls).start()
        await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Serves metrics behind the aggregator.")
    for flag in ("--kubeconfig", "--cert", "--key"):
        parser.add_argument(flag, required=True)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8443)
    asyncio.run(main(parser.parse_args()))
