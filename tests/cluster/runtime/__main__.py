"""Answers the kubelet on containerd's socket, which is the node's own."""

import asyncio
import secrets
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import grpc

from tests.aggregation.streaming import SpdySession, serve_ports, serve_process, switch
from tests.cluster.runtime.cri import Refused, constants, handlers
from tests.cluster.runtime.pods import IMAGES, Attachment, Container, Sandbox, short_name

# A real runtime waits for hours.
IDLE_LIMIT = 8
_SOCKET = Path("/run/containerd/containerd.sock")


class _Parts(dict):
    def __missing__(self, key):
        raise Refused(grpc.StatusCode.NOT_FOUND, f"{key} not found")

    def matching(self, wanted):
        sandbox = getattr(wanted, "pod_sandbox_id", "")
        return [
            each
            for each in self.values()
            if wanted.id in ("", each.id)
            and (not sandbox or each.sandbox.id == sandbox)
            and dict(wanted.label_selector).items() <= dict(each.config.labels).items()
            and not (
                hasattr(wanted, "state")
                and wanted.HasField("state")
                and wanted.state.state != each.state
            )
        ]


class Streams:
    """The server to which the kubelet passes an exec, an attach or a port-forward."""

    async def start(self):
        self._expected = {}
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        return self

    def expect(self, protocol, serve):
        self._expected[token := f"/{secrets.token_hex(8)}"] = protocol, serve
        return {"url": f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}{token}"}

    def expect_process(self, request, start):
        count = request.stdin + request.stdout + request.stderr + request.tty
        return self.expect("v4.channel.k8s.io", partial(serve_process, count=count, start=start))

    async def _serve(self, reader, writer):
        with closing(writer), suppress(OSError, EOFError):
            target = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
            protocol, serve = self._expected.pop(target.partition("?")[0])
            switch(writer, "SPDY/3.1", f"X-Stream-Protocol-Version: {protocol}")
            await serve(SpdySession(reader, writer, "/usr/bin/kubectl", IDLE_LIMIT))


class Runtime:
    def __init__(self, streams):
        self._streams, self._sandboxes, self._containers = streams, _Parts(), _Parts()

    async def Version(self, request):
        own = {"runtime_name": "processes", "runtime_version": "1.0.0"}
        return own | {"version": "0.1.0", "runtime_api_version": "v1"}

    async def Status(self, request):
        ready = [{"type": name, "status": True} for name in ("RuntimeReady", "NetworkReady")]
        return {"status": {"conditions": ready}}

    async def ListImages(self, request):
        return {"images": [{"id": name, "repo_tags": [name], "size": 1} for name in IMAGES]}

    async def ImageStatus(self, request):
        image = request.image.image
        return {"image": {"id": image, "size": 1}} if short_name(image) in IMAGES else {}

    async def PullImage(self, request):
        if short_name(request.image.image) not in IMAGES:
            raise Refused(grpc.StatusCode.NOT_FOUND, f"this node has only {', '.join(IMAGES)}")
        return {"image_ref": request.image.image}

    async def ImageFsInfo(self, request):
        usage = {"timestamp": time.time_ns(), "fs_id": {"mountpoint": "/var"}, "used_bytes": {}}
        return {"image_filesystems": [usage]}

    async def RunPodSandbox(self, request):
        await (sandbox := Sandbox(request.config)).start()
        self._sandboxes[sandbox.id] = sandbox
        return {"pod_sandbox_id": sandbox.id}

    async def StopPodSandbox(self, request):
        if sandbox := self._sandboxes.get(request.pod_sandbox_id):
            for each in [c for c in self._containers.values() if c.sandbox is sandbox]:
                await each.stop(0)
            await sandbox.stop()

    async def RemovePodSandbox(self, request):
        self._sandboxes.pop(request.pod_sandbox_id, None)

    async def ListPodSandbox(self, request):
        return {"items": [each.summary() for each in self._sandboxes.matching(request.filter)]}

    async def PodSandboxStatus(self, request):
        sandbox = self._sandboxes[request.pod_sandbox_id]
        more = {"network": {"ip": sandbox.address}}
        more["linux"] = {"namespaces": {"options": sandbox.options}}
        return {"status": sandbox.summary() | more}

    async def CreateContainer(self, request):
        container = Container(self._sandboxes[request.pod_sandbox_id], request.config)
        self._containers[container.id] = container
        return {"container_id": container.id}

    async def StartContainer(self, request):
        await self._containers[request.container_id].start()

    async def StopContainer(self, request):
        await self._containers[request.container_id].stop(request.timeout)

    async def RemoveContainer(self, request):
        if container := self._containers.pop(request.container_id, None):
            await container.stop(0)

    async def ListContainers(self, request):
        found = self._containers.matching(request.filter)
        return {"containers": [c.summary() | {"pod_sandbox_id": c.sandbox.id} for c in found]}

    async def ContainerStatus(self, request):
        container = self._containers[request.container_id]
        more = {"log_path": str(container.log), "mounts": container.config.mounts}
        return {"status": container.summary() | container.outcome | more}

    async def ReopenContainerLog(self, request):
        self._containers[request.container_id].log.touch()

    async def ListContainerStats(self, request):
        found = self._containers.matching(request.filter)
        running = (each for each in found if each.state == constants.CONTAINER_RUNNING)
        return {"stats": [{"attributes": each.attributes(), **each.usage()} for each in running]}

    async def Exec(self, request):
        start = partial(self._containers[request.container_id].spawn, request.cmd)
        return self._streams.expect_process(request, start)

    async def Attach(self, request):
        container = self._containers[request.container_id]

        async def attach():
            return Attachment(container)

        return self._streams.expect_process(request, attach)

    async def PortForward(self, request):
        host = self._sandboxes[request.pod_sandbox_id].address or "127.0.0.1"
        return self._streams.expect("portforward.k8s.io", partial(serve_ports, host=host))


async def main():
    # The kubelet opens the kernel's log, which this container is not given.
    if not Path("/dev/kmsg").exists():
        Path("/dev/kmsg").symlink_to("/dev/null")
    _SOCKET.parent.mkdir(exist_ok=True)
    server = grpc.aio.server(handlers=handlers(Runtime(await Streams().start())))
    server.add_insecure_port(f"unix:{_SOCKET}")
    await server.start()
    await server.wait_for_termination()


asyncio.run(main())
