"""APIService objects, their Available condition, and what extension servers are told."""

import pytest

from tests.aggregation.backends import API_SERVICES, api_service, available
from tests.harness import NS, Create, Delete, Edit, Get, Patch, Request, eventually, manifest

TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
SERVICE = {"namespace": NS, "name": "backend"}
DRY = {"dryRun": "All"}
BAD_SPECS = [
    {"groupPriorityMinimum": 0, "versionPriority": 1001},
    {"version": "V1"},
    {"group": ""},
    {"group": "", "version": "v2"},
    {"group": "Not_A_Group"},
    {"caBundle": "YQ==", "insecureSkipTLSVerify": True},
    {"service": {"port": 0}},
    {"service": SERVICE, "caBundle": "YQ==", "insecureSkipTLSVerify": True},
    {"service": SERVICE},
    {},
]


def test_validation_and_defaults(kubestage, reference):
    steps = []
    for change in BAD_SPECS:
        obj = api_service(f"{NS}.example.com")
        steps.append(Create(obj | {"spec": obj["spec"] | change}, params=DRY))
    assert kubestage.play(steps) == reference.play(steps)


def test_available_follows_the_service(kubestage, reference):
    obj = api_service(f"{NS}.example.com", service=SERVICE)
    service = manifest("v1", "Service", "backend", spec={"ports": [{"name": "tls", "port": 444}]})
    endpoints = manifest("discovery.k8s.io/v1", "EndpointSlice", "backend", addressType="IPv4")
    endpoints["metadata"]["labels"] = {"kubernetes.io/service-name": "backend"}

    def reaches(reason):
        return Get(
            obj,
            until=lambda reply: available(reply.body).get("reason") == reason,
            only=available,
            exact=True,
        )

    steps = [
        Create(obj),
        reaches("ServiceNotFound"),
        Get(obj, headers=TABLE, only=lambda table: table["rows"][0]["cells"][:3]),
        Request("GET", f"/apis/{NS}.example.com/v1/things", until=lambda reply: reply.code == 503),
        Create(service, setup=True),
        reaches("ServicePortError"),
        Patch(service, {"spec": {"ports": [{"name": "tls", "port": 443}]}}, setup=True),
        reaches("EndpointsNotFound"),
        Create(endpoints, setup=True),
        reaches("MissingEndpoints"),
        Patch(
            obj,
            {"status": {"conditions": [{"type": "X", "status": "Maybe"}]}},
            subresource="status",
        ),
        Edit(obj, lambda live: live["spec"].pop("service"), setup=True),
        reaches("Local"),
        Delete(obj),
    ]
    assert kubestage.play(steps) == reference.play(steps)


def test_built_in_groups_are_registered(both):
    def registered(server):
        selector = {"labelSelector": "kube-aggregator.kubernetes.io/automanaged=onstart"}
        items = server.request("GET", API_SERVICES, params=selector).ok()["items"]
        return {
            each["metadata"]["name"]: (each["spec"], available(each)["reason"]) for each in items
        }

    assert registered(both[0]) == registered(both[1])


def test_a_crd_is_registered_while_it_exists(server):
    group = f"{server.namespace()}.example.com"
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    spec = {
        "group": group,
        "scope": "Cluster",
        "names": {"plural": "pins", "kind": "Pin"},
        "versions": [version],
    }
    crd = server.create(
        manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"pins.{group}", spec=spec)
    )
    made = eventually(lambda: server.request("GET", f"{API_SERVICES}/v1.{group}").ok())
    assert made["spec"] == {
        "group": group,
        "version": "v1",
        "groupPriorityMinimum": 1000,
        "versionPriority": 100,
    }
    assert made["metadata"]["labels"] == {"kube-aggregator.kubernetes.io/automanaged": "true"}
    server.request("DELETE", server.path(crd)).ok()
    eventually(lambda: server.request("GET", f"{API_SERVICES}/v1.{group}").code == 404)


@pytest.fixture
def published(both):
    path = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"
    return [eventually(lambda s=server: s.request("GET", path).ok())["data"] for server in both]


def test_extension_servers_are_told_whom_to_trust(both, published):
    for server, data in zip(both, published, strict=True):
        for key, name in (
            ("client-ca-file", "cluster"),
            ("requestheader-client-ca-file", "front-proxy"),
        ):
            assert data.pop(key) == server.pki.authority(name).certificate_pem.decode()
    assert published[0] == published[1]
