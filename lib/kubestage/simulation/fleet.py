"""Some simulated nodes, and the one port that answers for all their kubelets."""

import asyncio
import socket
from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial

import aiohttp
from aiohttp import web

from kubestage.api.errors import ApiError
from kubestage.pki import ClusterPki, Identity
from kubestage.simulation import NOTHING_RUNS, node_name, placing
from kubestage.simulation.api import Api, forever, persisting
from kubestage.simulation.kubelet import Kubelet
from kubestage.simulation.pods import HOST_IP, Rule
from kubestage.tls import client_context, server_context


class Fleet:
    def __init__(self, url: str, pki: ClusterPki, count: int, places_pods: bool) -> None:
        self.is_ready = asyncio.Event()
        self._url, self._pki, self._count, self._places_pods = url, pki, count, places_pods
        self._rules: list[Rule] = []
        self._kubelets: list[Kubelet] = []

    def use(self, rules: Sequence[Rule]) -> None:
        self._rules[:] = rules
        for kubelet in self._kubelets:
            kubelet.reconsider()

    async def run(self, port: int = 0) -> None:
        """Until it is cancelled."""
        async with AsyncExitStack() as stack:
            port = await self._listen(stack, port)
            session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(None)
            )
            await stack.enter_async_context(session)
            tasks = await stack.enter_async_context(asyncio.TaskGroup())
            for number in range(1, self._count + 1):
                api = self._api(session, f"system:node:{node_name(number)}", "system:nodes")
                self._kubelets.append(Kubelet(api, number, port, self._rules))
                tasks.create_task(self._kubelets[-1].run())
            for kubelet in self._kubelets:
                await kubelet.is_registered.wait()
            if self._places_pods:
                api = self._api(session, "kubestage:simulated-scheduler", "system:masters")
                names = [kubelet.name for kubelet in self._kubelets]
                for name in names:
                    await persisting(f"untainting {name}", partial(placing.untaint, api, name))
                tasks.create_task(forever("placing pods", partial(placing.place_pods, api, names)))
            self.is_ready.set()

    def _api(self, session: aiohttp.ClientSession, user: str, group: str) -> Api:
        pair = self._pki.authority("cluster").issue(Identity(user, (group,)))
        # The server is this machine's own, and may show a certificate of its user's choosing.
        tls = client_context(None, pair.certificate_pem + pair.key_pem, verify=False)
        return Api(session, self._url, tls)

    async def _listen(self, stack: AsyncExitStack, port: int) -> int:
        identity = Identity("simulated kubelets", hosts=(HOST_IP,), client=False)
        pair = self._pki.authority("cluster").issue(identity)
        tls = server_context(pair.certificate_pem + pair.key_pem)
        runner = web.ServerRunner(web.Server(self._answer, access_log=None), shutdown_timeout=0)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        listener = socket.create_server((HOST_IP, port))
        await web.SockSite(runner, listener, ssl_context=tls).start()
        return int(listener.getsockname()[1])

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        if request.path == "/healthz":
            waiting = [each.name for each in self._kubelets if not each.is_registered.is_set()]
            text = f"not registered: {', '.join(waiting)}" if waiting else "ok"
            return web.Response(status=200 if self.is_ready.is_set() else 503, text=text)
        if request.path.startswith("/containerLogs/"):
            return web.Response(text=f"{NOTHING_RUNS}\n")
        # For an exec, kubectl prints only what a Status says.
        return web.json_response(ApiError(400, "BadRequest", NOTHING_RUNS).status(), status=400)
