"""A client that does not read, or does not finish sending, hurts only itself."""

import asyncio
import select
from functools import partial

import httpx
import pytest

from kubestage_gateway.room.ledger import Limits
from tests.harness import config_map, eventually, manifest
from tests.harness.metrics import total
from tests.harness.stalling import dial, unfinished, unread

MEGABYTE = 1_000_000
RBAC = "rbac.authorization.k8s.io"
LIMITS = Limits()


@pytest.fixture(scope="module")
def maps(kubestage):
    """The path of four large ConfigMaps, which alice and bob may use."""
    namespace = kubestage.namespace()
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "maps"},
        "subjects": [{"kind": "Group", "name": "developers"}],
    }
    kubestage.create(manifest(f"{RBAC}/v1", "Role", "maps", rules=rules), namespace)
    kubestage.create(manifest(f"{RBAC}/v1", "RoleBinding", "maps", **binding), namespace)
    for number in range(4):
        kubestage.create(config_map(f"map-{number}", data="x" * MEGABYTE), namespace)
    path = f"/api/v1/namespaces/{namespace}/configmaps"
    yield path
    kubestage.request("DELETE", path).ok()


def metric(server, name, **labels):
    """From the admin port: through the gateway, the page itself would hold room."""
    return total(server.replicas("gateway")[0]["ready_url"], name, **labels)


def held(server, kind):
    return metric(server, "kubestage_client_bytes", kind=kind)


def cut(server, kind):
    return metric(server, "kubestage_slow_clients_cut_total", kind=kind)


@pytest.mark.long
def test_stalled_clients_are_bounded_and_cut_off_while_others_are_served(kubestage, maps):
    before = cut(kubestage, "replies")
    with (
        unread(kubestage, [f"{maps}/map-0"] * 100, "alice"),
        unread(kubestage, [maps, f"{maps}?watch=true"] * 12, "alice"),
        unfinished(kubestage, maps, 24, 3 * MEGABYTE, "alice") as uploads,
    ):
        eventually(lambda: held(kubestage, "replies") > 1.5 * LIMITS.connection)
        for user in ("alice", "bob"):
            assert kubestage.request("GET", f"{maps}/map-1", user=user).code == 200
        large = config_map("new", data="x" * MEGABYTE)
        assert kubestage.request("POST", f"{maps}?dryRun=All", large, user="bob").code == 201

        def is_cut():
            assert held(kubestage, "replies") < LIMITS.user
            return cut(kubestage, "replies") > before

        eventually(is_cut, interval=0.5)
        refused = select.select(uploads, [], [], 60)[0][0]
        assert refused.recv(1000).startswith(b"HTTP/1.1 429")
    eventually(lambda: held(kubestage, "replies") + held(kubestage, "bodies") < MEGABYTE)


@pytest.mark.long
def test_replies_unread_over_http1_are_counted(kubestage, maps):
    request = f"GET {maps}/map-0 HTTP/1.1\r\nhost: a\r\nauthorization: Bearer bob-token\r\n\r\n"
    with dial(kubestage) as wire:
        # More than the kernel takes.
        wire.sendall(request.encode() * 12)
        readings = [0]

        def is_steady():
            readings.append(held(kubestage, "replies"))
            return readings[-3:] == [readings[-1]] * 3 and readings[-1] > MEGABYTE / 4

        eventually(is_steady, interval=0.3)
    eventually(lambda: held(kubestage, "replies") < MEGABYTE / 4)


def test_slow_readers_give_up_their_seats(kubestage, maps):
    def seated():
        dump = kubestage.request("GET", "/debug/api_priority_and_fairness/dump_requests")
        return " bob," in dump.text

    with unread(kubestage, [maps] * 4, "bob"):
        eventually(lambda: held(kubestage, "replies") > 4 * MEGABYTE, interval=0.3)
        eventually(lambda: not seated(), timeout=30)


@pytest.mark.long
def test_watches_that_stall_together_share_the_cost_of_their_events(kubestage, maps):
    since = kubestage.request("GET", f"{maps}?labelSelector=none").ok()["metadata"]
    path = f"{maps}?watch=true&resourceVersion={since['resourceVersion']}"
    watching = partial(metric, kubestage, "apiserver_longrunning_requests", resource="configmaps")
    before = watching()
    with unread(kubestage, [path] * 50, "bob"):
        eventually(lambda: watching() >= before + 50, interval=0.3)
        for number in range(3):
            patch = {"metadata": {"labels": {"a": str(number)}}}
            merge = "application/merge-patch+json"
            kubestage.request("PATCH", f"{maps}/map-3", patch, content_type=merge).ok()
        eventually(lambda: held(kubestage, "streams") > 4 * MEGABYTE, interval=0.3)
        assert held(kubestage, "streams") < 8 * MEGABYTE
    eventually(lambda: held(kubestage, "streams") == 0)


async def test_a_client_that_asks_for_more_than_its_room_gets_it_all(kubestage, maps):
    headers = {"Authorization": "Bearer alice-token", "Accept-Encoding": "identity"}
    options = {"base_url": kubestage.url, "headers": headers, "timeout": 60, "trust_env": False}
    async with httpx.AsyncClient(verify=kubestage.tls(), http2=True, **options) as client:
        await client.get("/livez")
        replies = await asyncio.gather(*(client.get(f"{maps}/map-2") for _ in range(24)))
    assert {len(reply.json()["data"]["data"]) for reply in replies} == {MEGABYTE}


def test_requests_that_wait_do_not_hold_up_their_own_user(kubestage, maps):
    with unfinished(kubestage, maps, 12, 100, "bob"):
        # An exempt request makes bob's turns fewer than his uploads.
        kubestage.request("GET", "/version")
        assert kubestage.request("GET", f"{maps}/none?timeout=20s", user="bob").code == 404
