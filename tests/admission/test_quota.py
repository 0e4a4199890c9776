"""Quotas are charged as the reference charges them, and never overspent."""

import asyncio
from collections import Counter

import aiohttp
import pytest

from tests.admission.objects import ACCOUNT, DRY, claim, container, pod, service, sized
from tests.harness import Create, Get, Patch, config_map, manifest

QUOTA = manifest("v1", "ResourceQuota", "q")
USED = Get(QUOTA, only=lambda quota: quota["status"])


def quota(hard, name="q", counted=True, **spec):
    """With its status set, as the controller manager would."""
    obj = manifest("v1", "ResourceQuota", name, spec={"hard": hard, **spec})
    status = {"hard": hard, "used": dict.fromkeys(hard if counted else (), "0")}
    return [
        Create(obj, setup=True),
        Patch(obj, {"status": status}, subresource="status", setup=True),
    ]


def charge(obj):
    return Create(obj, exact=True, only=lambda _: None)


def refusal(obj):
    """Repeated until it is refused, since the reference's copy of a quota lags."""
    return Create(obj, **DRY, exact=True, until=lambda reply: reply.code == 403)


SMALL = {"cpu": "300m", "memory": "64Mi", "example.com/gpu": "1"}
SIDECAR = container("side", restartPolicy="Always", resources={"limits": SMALL})
HIGH = {"scopeName": "PriorityClass", "operator": "In", "values": ["system-node-critical"]}
BY_CLASS = "fast.storageclass.storage.k8s.io/requests.storage"
DEVICES = {"requests": [{"name": "a", "exactly": {"deviceClassName": "gpu", "count": 2}}]}
CASES = {
    "compute": [
        ACCOUNT,
        *quota({"cpu": "1", "limits.memory": "1Gi", "pods": "5", "requests.example.com/gpu": "4"}),
        refusal(pod()),
        Create(sized("dry", limits=SMALL), **DRY, setup=True),
        USED,
        charge(sized("a", limits=SMALL, initContainers=[SIDECAR])),
        USED,
        refusal(sized("b", limits=SMALL | {"cpu": "500m"})),
    ],
    "counts": [
        *quota({"configmaps": "1", "count/secrets": "0", "services.nodeports": "0"}),
        refusal(manifest("v1", "Secret", "a")),
        charge(config_map("a")),
        refusal(config_map("b")),
        charge(service()),
        Patch(service(), {"spec": {"type": "NodePort"}}, exact=True),
        USED,
    ],
    "storage": [
        *quota(
            {
                "requests.storage": "5Gi",
                BY_CLASS: "1Gi",
                "gpu.deviceclass.resource.k8s.io/devices": "1",
            }
        ),
        refusal(claim("a", "2Gi", storageClassName="fast")),
        refusal(manifest("resource.k8s.io/v1", "ResourceClaim", "a", spec={"devices": DEVICES})),
        charge(claim("a", "1500Mi", storageClassName="slow")),
        USED,
    ],
    "scopes": [
        ACCOUNT,
        *quota({"pods": "0"}, "timed", scopes=["Terminating"]),
        *quota({"pods": "0"}, "high", scopeSelector={"matchExpressions": [HIGH]}),
        *quota({"pods": "0"}, scopes=["NotBestEffort"]),
        refusal(sized("a", {"cpu": "1"})),
        refusal(pod(activeDeadlineSeconds=5)),
        refusal(pod(priorityClassName="system-node-critical")),
        charge(pod("a")),
        Patch(pod("a"), {"spec": {"activeDeadlineSeconds": 5}}, exact=True),
    ],
    "not-counted-yet": [*quota({"configmaps": "5"}, counted=False), refusal(config_map("a"))],
}


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_quota(steps, usual):
    assert usual.kubestage.play(steps) == usual.reference.play(steps)


async def test_two_replicas_never_overspend(usual):
    server = usual.kubestage
    namespace = server.namespace()
    server.create(ACCOUNT.obj, namespace)
    server.create(QUOTA | {"spec": {"hard": {"pods": "50"}}}, namespace)
    status = {"status": {"hard": {"pods": "50"}, "used": {"pods": "0"}}}
    path, pods = server.path(QUOTA, namespace), server.path(pod(), namespace, named=False)
    server.request(
        "PATCH", f"{path}/status", status, content_type="application/merge-patch+json"
    ).ok()

    connector = aiohttp.TCPConnector(limit=0, ssl=server.tls())
    admin = {"Authorization": "Bearer admin-token"}
    async with aiohttp.ClientSession(server.url, connector=connector, headers=admin) as session:

        async def create(number):
            async with session.post(pods, json=pod(f"p{number}")) as reply:
                await reply.read()
                return reply.status

        codes = Counter(await asyncio.gather(*map(create, range(200))))

    assert codes == {201: 50, 403: 150}
    assert len(server.request("GET", pods).ok()["items"]) == 50
    assert server.request("GET", path).ok()["status"]["used"] == {"pods": "50"}
