"""An extension server that reports what it was sent, and how to register one."""

import asyncio
import base64
import ssl
from contextlib import contextmanager

from aiohttp import web

from kubestage.pki.authority import Identity
from tests.harness import eventually, manifest

API_SERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"
GROUP = "echo.example.com"
ROOT = f"/apis/{GROUP}/v1"
PAGE = '<a href="/up">up</a> <img src="beside.png"> <a href="https://example.com/">away</a>'


def serving_tls(authority, directory, hosts, trusted=()):
    """With `trusted` authorities, clients must show a certificate from one."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(
        *authority.issue(Identity("backend", hosts=hosts)).write(directory / "tls")
    )
    for each in trusted:
        context.load_verify_locations(cadata=each.certificate_pem.decode())
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def api_service(group, version="v1", service=None, authority=None, **spec):
    spec = {
        "group": group,
        "version": version,
        "groupPriorityMinimum": 100,
        "versionPriority": 10,
    } | spec
    if service:
        spec["service"] = service
    if authority:
        spec["caBundle"] = base64.b64encode(authority.certificate_pem).decode()
    return manifest("apiregistration.k8s.io/v1", "APIService", f"{version}.{group}", spec=spec)


def available(body):
    return next(iter(body.get("status", {}).get("conditions", ())), {})


@contextmanager
def registered(server, group, version, port, authority, reason="Passed"):
    """Its Service is `extension` in `default`, and leads to this machine."""
    spec = {"type": "ExternalName", "externalName": "localhost"}
    server.request(
        "POST",
        "/api/v1/namespaces/default/services",
        manifest("v1", "Service", "extension", spec=spec),
    )
    service = {"namespace": "default", "name": "extension", "port": port}
    path = f"{API_SERVICES}/{version}.{group}"
    server.create(api_service(group, version, service, authority))
    try:
        eventually(lambda: available(server.request("GET", path).ok()).get("reason") == reason)
        yield
    finally:
        server.request("DELETE", path).ok()
        if not any(
            each["spec"].get("service")
            for each in server.request("GET", API_SERVICES).ok()["items"]
        ):
            server.request("DELETE", "/api/v1/namespaces/default/services/extension")


class Echo:
    def __init__(self, documents=None):
        self._documents = documents or _DOCUMENTS
        self.released = asyncio.Event()
        self.hanging = 0

    async def start(self, tls):
        app = web.Application(client_max_size=64 << 20)
        app.router.add_route("*", "/{path:.*}", self._serve)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def stop(self):
        await self._runner.cleanup()

    async def release(self):
        self.released.set()
        self.released.clear()

    async def _serve(self, request):
        if document := self._documents.get(request.path):
            return web.json_response(document)
        match request.path.rpartition("/")[2]:
            case "apis" | "v3":
                raise web.HTTPNotFound
            case "broken":
                raise web.HTTPInternalServerError
            case "moved":
                raise web.HTTPFound("/elsewhere")
            case "page":
                return web.Response(text=PAGE, content_type="text/html")
            case "socket":
                await (socket := web.WebSocketResponse()).prepare(request)
                await socket.send_str(
                    f"{request.headers['X-Remote-User']}: {await socket.receive_str()}"
                )
                await socket.close()
                return socket
            case "trickle":
                await (response := web.StreamResponse()).prepare(request)
                await response.write(b"first\n")
                await self.released.wait()
                await response.write(b"second\n")
                return response
            case "hang":
                self.hanging += 1
                await self.released.wait()
        subject = (request.get_extra_info("peercert") or {}).get("subject", ())
        headers = {name.lower(): request.headers.getall(name) for name in request.headers}
        seen = {"method": request.method, "target": request.raw_path, "headers": headers}
        return web.json_response(seen | {"size": len(await request.read()), "subject": subject})


_THINGS = {"name": "things", "singularName": "thing", "namespaced": False, "kind": "Thing"}
_OPERATION = {
    "get": {
        "operationId": "listThings",
        "responses": {"200": {"description": "OK", "schema": {"$ref": "#/definitions/Thing"}}},
    }
}
_INFO = {"title": "echo", "version": "1"}
_DOCUMENTS = {
    ROOT: {
        "kind": "APIResourceList",
        "apiVersion": "v1",
        "groupVersion": f"{GROUP}/v1",
        "resources": [_THINGS | {"verbs": ["get", "list"]}],
    },
    "/openapi/v2": {
        "swagger": "2.0",
        "info": _INFO,
        "paths": {f"{ROOT}/things": _OPERATION},
        "definitions": {"Thing": {"type": "object"}},
    },
    "/openapi/v3": {"paths": {ROOT[1:]: {"serverRelativeURL": f"/openapi/v3{ROOT}?hash=1"}}},
    f"/openapi/v3{ROOT}": {"openapi": "3.0.0", "info": _INFO, "paths": {}},
}
