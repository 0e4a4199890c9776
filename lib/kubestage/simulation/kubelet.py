"""One simulated node. It acts as `system:node:NAME`, with no more rights than a real one."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from ipaddress import IPv4Network

from kubestage.api.errors import ApiError
from kubestage.api.objects import Object, timestamp
from kubestage.api.pods import is_finished
from kubestage.schema import VERSION
from kubestage.simulation import NOTHING_RUNS, node_name, pods
from kubestage.simulation.api import Api, forever, path_of, persisting

_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
_LEASE_SECONDS = 40
_RUN_SECONDS = 0.5
_ROOM = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "250"}


class Kubelet:
    def __init__(self, api: Api, number: int, port: int, rules: Sequence[pods.Rule]) -> None:
        """`port` answers for logs. `rules` may change: call `reconsider` then."""
        self.name = node_name(number)
        self.is_registered = asyncio.Event()
        self._api, self._port, self._rules = api, port, rules
        self._network = IPv4Network(f"10.244.{number}.0/24")
        self._pods: dict[str, Object] = {}
        self._addresses: dict[str, str] = {}
        self._changed: dict[str, asyncio.Event] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as self._tasks:
            heartbeat = forever(f"{self.name}'s heartbeat", self._report, _LEASE_SECONDS / 4)
            self._tasks.create_task(heartbeat)
            await self.is_registered.wait()
            await forever(f"{self.name}'s watch", self._follow)

    def reconsider(self) -> None:
        for changed in self._changed.values():
            changed.set()

    async def _report(self) -> None:
        path, status = f"/api/v1/nodes/{self.name}", self._status()
        node = await self._found(path) or await self._api.send(
            "POST", "/api/v1/nodes", self._node()
        )
        ready = [c["status"] for c in node["status"].get("conditions", ()) if c["type"] == "Ready"]
        if ready != ["True"] or node["status"]["daemonEndpoints"] != status["daemonEndpoints"]:
            await self._api.send("PATCH", f"{path}/status", {"status": status})
        spec = {"holderIdentity": self.name, "leaseDurationSeconds": _LEASE_SECONDS}
        spec["renewTime"] = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        owner = {"apiVersion": "v1", "kind": "Node", "name": self.name}
        owners = [owner | {"uid": node["metadata"]["uid"]}]
        lease = {"metadata": {"name": self.name, "ownerReferences": owners}, "spec": spec}
        if await self._found(f"{_LEASES}/{self.name}"):
            await self._api.send("PATCH", f"{_LEASES}/{self.name}", lease)
        else:
            await self._api.send("POST", _LEASES, lease)
        self.is_registered.set()

    async def _found(self, path: str) -> Object | None:
        try:
            return await self._api.send("GET", path)
        except ApiError as error:
            if error.code != 404:
                raise
        return None

    def _node(self) -> Object:
        labels = {"kubernetes.io/hostname": self.name, "kubestage.io/simulated": "true"}
        labels |= {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
        return {
            "metadata": {"name": self.name, "labels": labels},
            "spec": {"podCIDR": str(self._network)},
            "status": self._status(),
        }

    def _status(self) -> Object:
        times = dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), timestamp())
        ready = {"type": "Ready", "status": "True", "reason": "Simulated", "message": NOTHING_RUNS}
        calm = (
            {"type": f"{kind}Pressure", "status": "False", "reason": "Simulated", "message": ""}
            for kind in ("Memory", "Disk", "PID")
        )
        return {
            "capacity": _ROOM,
            "allocatable": _ROOM,
            "conditions": [each | times for each in (*calm, ready)],
            "addresses": [{"type": "InternalIP", "address": pods.HOST_IP}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._port}},
            "nodeInfo": {
                "kubeletVersion": VERSION["gitVersion"],
                "osImage": "Simulated: nothing runs",
                "containerRuntimeVersion": "simulated://0",
                "operatingSystem": "linux",
                "architecture": "amd64",
            },
        }

    async def _follow(self) -> None:
        # A pod that went while there was no watch would keep its address.
        query = f"/api/v1/pods?fieldSelector=spec.nodeName%3D{self.name}"
        listed = {p["metadata"]["uid"]: p for p in (await self._api.send("GET", query))["items"]}
        for uid in self._pods.keys() - listed.keys():
            self._see(uid, None)
        self._addresses = {uid: ip for uid, p in listed.items() if (ip := p["status"].get("podIP"))}
        async for kind, pod in self._api.pods(self.name):
            self._see(pod["metadata"]["uid"], None if kind == "DELETED" else pod)

    def _see(self, uid: str, pod: Object | None) -> None:
        if pod is None or is_finished(pod):
            self._addresses.pop(uid, None)
        if pod is None:
            self._pods.pop(uid, None)
        else:
            self._pods[uid] = pod
        if uid not in self._changed:
            self._changed[uid] = asyncio.Event()
            self._tasks.create_task(self._tend(uid))
        self._changed[uid].set()

    async def _tend(self, uid: str) -> None:
        changed, loop, due = self._changed[uid], asyncio.get_running_loop(), None
        while pod := self._pods.get(uid):
            changed.clear()
            is_due = due is not None and loop.time() >= due
            await persisting(f"reporting on {path_of(pod)}", partial(self._sync, uid, is_due))
            if is_due or not pods.moves_on(pod, pods.outcome_of(pod, self._rules)):
                due = None
            elif due is None:
                due = loop.time() + _RUN_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout_at(due and due + 0.01):
                    await changed.wait()
        del self._changed[uid]

    async def _sync(self, uid: str, step: bool) -> None:
        if (pod := self._pods.get(uid)) is None:
            return
        try:
            if not is_finished(pod):
                outcome, address = pods.outcome_of(pod, self._rules), self._address(uid)
                if (status := pods.next_status(pod, outcome, address, step)) != pod["status"]:
                    await self._api.send("PUT", f"{path_of(pod)}/status", pod | {"status": status})
            elif pod["metadata"].get("deletionGracePeriodSeconds"):
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}
                await self._api.send("DELETE", path_of(pod), options)
        except ApiError as error:
            # The change that got there first is on its way here.
            if error.code not in (404, 409):
                raise

    def _address(self, uid: str) -> str:
        if uid not in self._addresses:
            taken = set(self._addresses.values())
            free = (host for host in map(str, self._network.hosts()) if host not in taken)
            if (address := next(free, None)) is None:
                raise ApiError(507, "", f"{self._network} has no address left")
            self._addresses[uid] = address
        return self._addresses[uid]
