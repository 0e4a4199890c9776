"""docs/keys.md with Compose, beside a node. No request may fail."""

import asyncio
import shutil

import pytest

from kubestage.pki.authority import load_certificates, pair_files
from tests.cluster.node import await_addons, await_heartbeat, listed
from tests.compose.engine import PROJECT
from tests.compose.load import faultless_load
from tests.compose.manual import block_of, run_block
from tests.deploy import checks
from tests.harness import eventually

pytestmark = pytest.mark.timeout(1200)

CONTROLLERS = ("kube-controller-manager", "kube-scheduler")


def meet_anew(project):
    """Connections outlive their certificates, so new replicas must make some with the old ones."""
    project.run("deploy/compose/upgrade", "authz", "aggregator-proxy", "gateway")
    (nats,) = project.containers("nats")
    eventually(lambda: len(checks.nats_users(nats.addresses[f"{PROJECT}_bus"])) == 2)


def take_new_files(project):
    project.copy_keys_out()
    project.server.close()


def assert_the_node_works(server):
    await_heartbeat(server)
    await_addons(server)
    eventually(lambda: server.kubectl("logs", "daemonset/coredns", "-n", "kube-system").stdout)


async def test_every_private_key_is_replaced(cluster):
    def keys():
        held = (
            path
            for path in cluster.server.pki.root.glob("*/*.crt")
            if path.parent.name != "authorities"
        )
        pairs = (path.with_suffix(".key") for path in held if path.stem != "cluster-ca")
        return {path.read_bytes() for path in pairs if path.exists()}

    before = keys()
    async with faultless_load(cluster):
        await asyncio.to_thread(run_block, cluster, "certs new-keys", "keys.md")
        await asyncio.to_thread(meet_anew, cluster)
    take_new_files(cluster)
    assert len(keys() - before) == len(before) > 10
    assert_the_node_works(cluster.server)


async def test_the_authorities_and_the_service_account_key_are_replaced(cluster, tmp_path):
    server = cluster.server
    old = shutil.copytree(server.pki.root, tmp_path / "old")
    old_token = server.kubectl("create", "token", "default").stdout.strip()

    def old_credentials():
        admin = pair_files(old / "admin/client")
        by_certificate = server.request("GET", "/api", certificate=admin, user=None)
        return by_certificate.code, server.request("GET", "/api", token=old_token).code

    def take(command):
        (step,) = (word for word in command.split() if word.endswith(("-new", "-old")))
        cluster.run("sh", "-ec", command)
        for name in ("cluster", "front-proxy", "service-account"):
            cluster.compose("run", "--rm", "certs", step, name)
        cluster.compose("restart", "--no-deps", *CONTROLLERS)
        run_block(cluster, "--force-recreate", "keys.md")
        meet_anew(cluster)

    for command in block_of("keys.md", "trust-new stage").commands:
        assert old_credentials() == (200, 200)
        async with faultless_load(cluster):
            await asyncio.to_thread(take, command)
        take_new_files(cluster)
        assert_the_node_works(server)

    assert old_credentials() == (401, 401)
    for path in ("authz/ca.crt", "authn/cluster-ca.crt", "authn/front-proxy-ca.crt"):
        (trusted,) = load_certificates(server.pki.root / path)
        assert trusted not in load_certificates(old / path)
    # The DaemonSets have pods for the load's pretended node too.
    pods = ("pods", "--all-namespaces", "--field-selector=spec.nodeName=node")
    eventually(lambda: {pod["status"]["phase"] for pod in listed(server, *pods)} == {"Running"})
