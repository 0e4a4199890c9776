"""An embedded server whose writes can be interrupted, and whose store can be seen and put back."""

import asyncio
import json
from contextlib import contextmanager

import aiohttp
import pytest

from kubestage.api.errors import ApiError
from kubestage.contracts.registry import WRITE
from kubestage.pb.mirror_pb2 import Revision
from kubestage.pb.registry_pb2 import Request
from kubestage.pb.user_pb2 import User
from kubestage.testing import ApiServer
from kubestage_gateway.requestinfo import request_info
from kubestage_registry.kinds.services.clusterips import ClusterIps
from kubestage_registry.kinds.services.nodeports import NodePorts
from kubestage_registry.storage.rewind import rewind
from kubestage_registry.storage.stores import Stores
from kubestage_registry.store.finishing import finish_all
from tests.harness import manifest
from tests.interruptions.invariants import State
from tests.interruptions.trial import put_in_the_way
from tests.interruptions.writes import RBAC

# Not one of the masters, for whom some steps are skipped.
_USER = User(name="alice", groups=["system:authenticated"])
_THE_SERVERS_OWN = {
    *("kubestage", "leases", "clusterroles", "clusterrolebindings", "roles"),
    *("flowschemas", "prioritylevelconfigurations", "apiregistration.k8s.io/apiservices"),
}


class Subject:
    """Its coroutines belong on the server's own loop, where `run` puts them."""

    def __init__(self, server, cache):
        self.server = server
        self.run = server._host.stages.call
        self._stages = server._host.stages._stages
        self._cache = cache
        self._tls = server.user(_USER.name).ssl_context

    def arrange(self, objects):
        for obj in objects:
            path = self.server.path(obj)
            self.server.apply({key: obj[key] for key in obj.keys() - {"status", "deleted"}})
            if "status" in obj:
                self.server.request("PATCH", f"{path}/status", {"status": obj["status"]})
            if "deleted" in obj:
                self.server.request("DELETE", path)

    async def attempt(self, write, trial):
        """The code of the answer, or 0 for none, once all that the write began has ended."""
        if write.over_http:
            with trial.following(lambda work: work.__qualname__.startswith("application.")):
                code = await self._post(write)
                await trial.finish()
            return code
        sending = self.send(write)
        with trial.following(lambda work: work is sending):
            await asyncio.wait([request := asyncio.create_task(sending)])
            await trial.finish()
        return 0 if request.cancelled() else request.result()

    async def send(self, write):
        """As the gateway would."""
        info = request_info(write.method, write.path)
        parts = ("verb", "group", "version", "resource", "subresource", "namespace", "query")
        request = Request(
            **{part: getattr(info, part) for part in parts},
            name=info.path_name,
            user=_USER,
            content_type=write.content_type,
            body=json.dumps(write.body).encode() if write.body else b"",
        )
        try:
            return (await self._stages.transport("gateway").call(WRITE, request)).code
        except ApiError as error:
            return error.code

    async def _post(self, write):
        url = self.server.url + write.path
        try:
            async with (
                aiohttp.ClientSession() as session,
                session.post(url, json=write.body, ssl=self._tls) as reply,
            ):
                return reply.status
        except aiohttp.ClientError:
            return 0

    async def state(self):
        """Once the controllers of definitions have nothing left to do."""
        while True:
            await self._cache.catch_up()
            state = self._cached()
            if all(map(_is_at_rest, state.objects("apiextensions.k8s.io/"))):
                return state
            await asyncio.sleep(0.005)

    def _cached(self):
        return State(
            (f"{name}/{key}", entry.data)
            for name, collection in self._cache.collections.items()
            if name not in _THE_SERVERS_OWN
            for key, entry in collection.entries.items()
        )

    async def until_idle(self, request):
        await asyncio.wait([request])
        await finish_all()

    async def stop_the_registry(self):
        """Returns what it leaves."""
        self._stages._started.remove("registry")
        await self._stages.contexts["registry"].stop()
        return self._cached()

    @property
    def revision(self):
        return self._cache.revision

    async def rewind(self, revision):
        await rewind(self._cache, Revision(revision=revision))


def _is_at_rest(definition):
    conditions = {each["type"] for each in definition["status"].get("conditions") or ()}
    return "Established" in conditions and "deletionTimestamp" not in definition["metadata"]


@contextmanager
def running_subject():
    stores, start = [], Stores.start

    def starting(self, context):
        stores.append(self)
        start(self, context)

    async def nothing(_):
        pass

    with pytest.MonkeyPatch.context() as monkeypatch:
        put_in_the_way(monkeypatch)
        monkeypatch.setattr(Stores, "start", starting)
        # What these would mend in minutes must not be left for them.
        monkeypatch.setattr(ClusterIps, "repair", nothing)
        monkeypatch.setattr(NodePorts, "repair", nothing)
        ranges = "--service-cluster-ip-range=10.96.0.0/16,fd00:96::/112"
        with ApiServer("--builtin-controllers=false", ranges, in_process=True) as server:
            server.apply(manifest("v1", "ServiceAccount", "default"))
            everything = {"kind": "ClusterRole", "name": "cluster-admin"}
            who = [{"kind": "User", "name": _USER.name}]
            server.apply(
                manifest(RBAC, "ClusterRoleBinding", "a", roleRef=everything, subjects=who)
            )
            yield Subject(server, stores[0].main)
