"""A server that speaks the kubelet's API, and runs commands as local processes."""

import asyncio
from contextlib import closing, contextmanager, suppress
from subprocess import PIPE
from urllib.parse import parse_qs, urlsplit

from websockets.protocol import Protocol, Side, State
from websockets.utils import accept_key

from tests.aggregation.streaming import SpdySession, serve_ports, serve_process, switch, verdict
from tests.harness import manifest, program

NODE = "streaming-node"


class Kubelet:
    def __init__(self):
        self.requests = []
        """The method, target and headers of each."""
        self.more_log = asyncio.Event()
        self.idle_limit = None
        """Seconds of silence after which it hangs up on an exec, as a real one does."""

    async def start(self, tls):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=tls)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def stop(self):
        self._server.close()

    async def continue_log(self):
        self.more_log.set()
        self.more_log.clear()

    async def _serve(self, reader, writer):
        with closing(writer), suppress(OSError, EOFError):
            line, *fields = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            method, target, _ = line.split()
            headers = {
                name.lower(): value for name, value in (f.split(": ", 1) for f in reversed(fields))
            }
            self.requests.append((method, target, headers))
            query = parse_qs(urlsplit(target).query)
            if target.startswith("/containerLogs/"):
                return await self._log(writer, query)
            if headers["upgrade"] == "websocket":
                return await self._exec_over_websocket(writer, headers, query)
            version = (
                "portforward.k8s.io" if target.startswith("/portForward/") else "v4.channel.k8s.io"
            )
            switch(writer, "SPDY/3.1", f"X-Stream-Protocol-Version: {version}")
            session = SpdySession(reader, writer, program("kubectl"), self.idle_limit)
            return await (
                serve_ports(session, "127.0.0.1")
                if "port" in version
                else self._exec(session, query)
            )

    async def _log(self, writer, query):
        if "previous" in query:
            writer.write(
                b"HTTP/1.1 400 Bad Request\r\nContent-Length: 21\r\n"
                b"Connection: close\r\n\r\nno previous container"
            )
            return
        writer.write(
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
            b"6\r\nfirst\n\r\n"
        )
        if "follow" in query:
            await self.more_log.wait()
        writer.write(b"7\r\nsecond\n\r\n0\r\n\r\n")

    async def _exec(self, session, query):
        """Attach finds `cat` running."""
        count = sum(key in query for key in ("input", "output", "error"))
        command, pipes = (
            query.get("command", ["cat"]),
            dict.fromkeys(("stdin", "stdout", "stderr"), PIPE),
        )
        await serve_process(
            session, count, lambda: asyncio.create_subprocess_exec(*command, **pipes)
        )

    async def _exec_over_websocket(self, writer, headers, query):
        proof = f"Sec-WebSocket-Accept: {accept_key(headers['sec-websocket-key'])}"
        switch(writer, "websocket", proof, "Sec-WebSocket-Protocol: v4.channel.k8s.io")
        process = await asyncio.create_subprocess_exec(*query["command"], stdout=PIPE)
        output, _ = await process.communicate()
        socket = Protocol(Side.SERVER, state=State.OPEN)
        socket.send_binary(b"\1" + output)
        socket.send_binary(b"\3" + verdict(process.returncode))
        socket.send_close(1000)
        writer.write(b"".join(socket.data_to_send()))


def pod(name, *containers, **spec):
    listed = [{"name": each, "image": "none"} for each in containers or ("main",)]
    return manifest("v1", "Pod", name, spec={"containers": listed, **spec})


@contextmanager
def pod_on(server, kubelet):
    """The namespace of a running pod `app`, on a node whose kubelet this is."""
    status = {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.port}},
    }
    server.create(manifest("v1", "Node", NODE, status=status))
    namespace = server.namespace()
    server.request(
        "POST", f"/api/v1/namespaces/{namespace}/serviceaccounts", {"metadata": {"name": "default"}}
    )
    app = pod("app", nodeName=NODE)
    app["spec"]["containers"][0]["stdin"] = True
    path = server.path(server.create(app, namespace))
    running = {
        "status": {
            "phase": "Running",
            "containerStatuses": [{"name": "main", "state": {"running": {}}}],
        }
    }
    server.request(
        "PATCH", f"{path}/status", running, content_type="application/merge-patch+json"
    ).ok()
    yield namespace
    server.request("DELETE", path, params={"gracePeriodSeconds": 0}).ok()
    server.request("DELETE", f"/api/v1/nodes/{NODE}").ok()
