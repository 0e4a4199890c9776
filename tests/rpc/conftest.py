from contextlib import AsyncExitStack

import pytest

from kubestage.pb import batch_pb2
from kubestage.pki import ClusterPki
from kubestage.rpc.credentials import Credentials
from kubestage.rpc.peers import Peers
from tests.rpc.replicas import Replica, until


@pytest.fixture(scope="package")
def pki(tmp_path_factory):
    pki = ClusterPki(tmp_path_factory.mktemp("pki"))
    pki.ensure()
    return pki


@pytest.fixture
async def connect(pki):
    async with AsyncExitStack() as stack:

        async def connect(count=1, stage="gateway"):
            replicas = [Replica() for _ in range(count)]
            for each in replicas:
                await each.server.start(each.address, Credentials(pki.stage_dir("authz")))
                await each.server.set_state(batch_pb2.SERVING)
                stack.push_async_callback(each.server.drain, 0)
            targets = {"authz": ",".join(each.address for each in replicas)}
            peers = Peers(stage, targets, Credentials(pki.stage_dir(stage)))
            stack.push_async_callback(peers.close)
            await until(lambda: peers.replicas("authz") == count)
            return peers, *replicas

        yield connect
