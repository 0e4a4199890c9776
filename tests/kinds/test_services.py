import base64
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address, ip_network

import httpx
import pytest

from tests.harness import NS, Apply, Create, Delete, Get, Patch, Update, eventually, manifest
from tests.harness.metrics import scrape
from tests.harness.steps import PATCH_TYPES

NETWORKING = "networking.k8s.io/v1"
RECORDS = f"/apis/{NETWORKING}/ipaddresses"
PORTS = [{"port": 80}]
CALLS = "kubestage_call_duration_seconds_count"


def service(name, **spec):
    return manifest("v1", "Service", name, spec={"ports": PORTS, **spec})


def record(address):
    return manifest(NETWORKING, "IPAddress", address)


def node_port(name, number, **spec):
    return service(name, type="NodePort", ports=[{"port": 80, "nodePort": number}], **spec)


def change(name, **spec):
    return Patch(service(name), {"spec": spec})


EXTRA_RANGE = manifest(NETWORKING, "ServiceCIDR", NS, spec={"cidrs": ["10.200.0.0/29"]})
CASES = {
    "an address is recorded, exclusive and released": [
        Create(service("a", clusterIP="10.96.0.5")),
        Get(record("10.96.0.5"), ignore=["metadata.managedFields"]),
        Create(service("b", clusterIP="10.96.0.5")),
        Delete(service("a")),
        Get(record("10.96.0.5")),
        Create(service("b", clusterIP="10.96.0.5")),
    ],
    "a node port is exclusive and released": [
        Create(node_port("a", 31002)),
        Create(node_port("b", 31002)),
        change("a", type="ClusterIP"),
        Create(node_port("b", 31002)),
        Delete(service("b")),
        Create(node_port("c", 31002)),
    ],
    "a refused or dry write holds nothing": [
        Create(node_port("a", 31003, clusterIP="10.96.0.6", sessionAffinity="Other")),
        Create(node_port("a", 31003, clusterIP="10.96.0.6"), params={"dryRun": "All"}),
        Create(service("taken")),
        Create(node_port("taken", 31003, clusterIP="10.96.0.6")),
        Create(node_port("a", 31003, clusterIP="10.96.0.6")),
    ],
    "the ends of a range are not given out": [
        Create(service("a", clusterIP=address)) for address in ("10.96.0.0", "10.96.3.255")
    ],
    "a manifest can be sent again": [
        Create(service("a", type="LoadBalancer", externalTrafficPolicy="Local")),
        Update(service("a", type="LoadBalancer", externalTrafficPolicy="Local")),
        Apply(service("a", type="LoadBalancer", externalTrafficPolicy="Local")),
    ],
    "a second family comes and goes": [
        Create(service("a", clusterIP="10.96.0.7")),
        change("a", ipFamilyPolicy="RequireDualStack", clusterIPs=["10.96.0.7", "fd00:96::7"]),
        change("a", clusterIPs=["10.96.0.7"]),
        change("a", ipFamilyPolicy="SingleStack"),
    ],
    "families follow the policy": [
        Create(service("prefer", ipFamilyPolicy="PreferDualStack")),
        Create(service("six", ipFamilies=["IPv6"])),
        Create(service("six-first", ipFamilies=["IPv6"], ipFamilyPolicy="RequireDualStack")),
        Create(service("both", ipFamilies=["IPv4", "IPv6"])),
        change("six", ipFamilies=["IPv4"]),
    ],
    "an ExternalName holds no address": [
        Create(service("a", clusterIP="10.96.0.8")),
        change("a", type="ExternalName", externalName="example.com"),
        Get(record("10.96.0.8")),
        change("a", type="ClusterIP", externalName=None),
    ],
    "a ServiceCIDR adds addresses": [
        Create(service("a", clusterIP="10.200.0.2")),
        Create(EXTRA_RANGE),
        Create(service("a", clusterIP="10.200.0.2"), until=lambda reply: reply.code == 201),
        Delete(service("a")),
        Delete(EXTRA_RANGE),
    ],
    "the cluster's own": [
        Get(
            manifest("v1", "Service", "kubernetes", metadata={"namespace": "default"}),
            only=lambda obj: (
                [str(obj["spec"][key]) for key in ("clusterIPs", "type", "ipFamilies")]
                + [str(obj["spec"]["ports"][0]["nodePort"]), obj["metadata"]["labels"]]
            ),
        ),
        Get(
            manifest(NETWORKING, "ServiceCIDR", "kubernetes"),
            ignore=["metadata"],
            until=lambda reply: reply.body["status"],
        ),
    ],
}


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_allocation(steps, configured):
    assert configured.kubestage.play(steps) == configured.reference.play(steps)


def test_the_api_service_targets_the_secure_port(kubestage):
    stored = kubestage.request("GET", "/api/v1/namespaces/default/services/kubernetes").ok()
    assert stored["spec"]["ports"][0]["targetPort"] == httpx.URL(kubestage.url).port


def stored_node_ports(server):
    key = base64.b64encode(b"/registry/ranges/servicenodeports").decode()
    reply = httpx.post(f"{server.etcd_url}/v3/kv/range", json={"key": key}, trust_env=False)
    return base64.b64decode(reply.json()["kvs"][0]["value"])


def test_node_ports_are_stored_as_the_reference_stores_them(configured):
    for server in configured:
        for each in server.request("GET", "/api/v1/services").ok()["items"]:
            if each["metadata"]["name"] != "kubernetes" and each["spec"]["type"] != "ClusterIP":
                server.request("DELETE", server.path(service("") | each)).ok()
        server.create(node_port("a", 31010), server.namespace())
    ours, theirs = map(stored_node_ports, configured)
    assert ours == theirs
    assert b"31000-31063" in ours


def test_a_second_address_is_recorded_while_it_is_held(configured):
    server = configured.kubestage
    path = server.path(server.create(service("a"), server.namespace()))

    def set_policy(policy):
        patch = {"spec": {"ipFamilyPolicy": policy}}
        return server.request("PATCH", path, patch, content_type=PATCH_TYPES["merge"]).ok()

    second = set_policy("RequireDualStack")["spec"]["clusterIPs"][1]
    assert server.request("GET", f"{RECORDS}/{second}").code == 200
    set_policy("SingleStack")
    assert server.request("GET", f"{RECORDS}/{second}").code == 404


def test_a_deleted_record_is_restored(configured):
    server = configured.kubestage
    address = server.create(service("a"), server.namespace())["spec"]["clusterIP"]
    server.request("DELETE", f"{RECORDS}/{address}").ok()
    restored = eventually(lambda: server.request("GET", f"{RECORDS}/{address}").ok())
    assert restored["spec"]["parentRef"]["name"] == "a"


def calls_served(server):
    return [
        sum(each.value for each in scrape(replica["ready_url"]) if each.name == CALLS)
        for replica in server.replicas("registry")
    ]


def test_services_created_at_once_through_two_registries_share_nothing(configured):
    server = configured.kubestage
    namespace, before = server.namespace(), calls_served(server)
    wanted = [service(f"s{n}", type="ClusterIP" if n % 10 else "NodePort") for n in range(500)]
    with ThreadPoolExecutor(50) as pool:
        specs = [each["spec"] for each in pool.map(lambda s: server.create(s, namespace), wanted)]
    addresses = {ip_address(spec["clusterIP"]) for spec in specs}
    assert len(addresses) == 500
    assert all(address in ip_network("10.96.0.0/22") for address in addresses)
    assert len({spec["ports"][0]["nodePort"] for spec in specs[::10]}) == 50
    shares = [now - then for now, then in zip(calls_served(server), before, strict=True)]
    assert len(shares) == 2
    assert min(shares) > 100
