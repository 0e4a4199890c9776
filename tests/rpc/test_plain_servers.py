"""Calls to a stage that is an ordinary grpcio server, with gRPC's defaults and no batching."""

import asyncio
from contextlib import AsyncExitStack

import grpc
import pytest
from grpc_health.v1 import health, health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse

from kubestage import notes
from kubestage.api.errors import ApiError
from kubestage.contracts.authz import AUTHORIZE
from kubestage.local.ports import free_address
from kubestage.pb import authz_pb2_grpc
from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage.pb.outcome_pb2 import Outcome
from kubestage.rpc import set_deadline
from kubestage.rpc.credentials import Credentials
from kubestage.rpc.peers import Peers


class Plain(authz_pb2_grpc.AuthzServicer):
    """Does what the request's verb says."""

    def __init__(self):
        self.address = free_address()
        self.health = health.aio.HealthServicer()

    async def Authorize(self, access, context):
        if access.verb == "abort":
            await context.abort(grpc.StatusCode[access.name], "as asked")
        if access.verb == "crash":
            raise KeyError("a secret")
        if access.verb == "describe":
            status = {"code": 429, "reason": "Busy", "details": {"retry_after_seconds": 7}}
            outcome = Outcome(status=status, notes={"warnings": ["noted"]}).SerializeToString()
            await context.abort(grpc.StatusCode.UNKNOWN, "", (("kubestage-outcome-bin", outcome),))
        if access.verb == "wait":
            await asyncio.sleep(float(access.name))
        return Verdict(reason=f"{self.address} {context.time_remaining():.0f} {context.peer()}")


@pytest.fixture
async def connect(pki):
    async with AsyncExitStack() as stack:

        async def connect(count=1):
            stages = [Plain() for _ in range(count)]
            authority, certificate, key = Credentials(pki.stage_dir("authz")).current()
            for stage in stages:
                server = grpc.aio.server()
                authz_pb2_grpc.add_AuthzServicer_to_server(stage, server)
                health_pb2_grpc.add_HealthServicer_to_server(stage.health, server)
                tls = grpc.ssl_server_credentials([(key, certificate)], authority, True)
                server.add_secure_port(stage.address, tls)
                await server.start()
                stack.push_async_callback(server.stop, 0)
            targets = {"authz": ",".join(each.address for each in stages)}
            peers = Peers("gateway", targets, Credentials(pki.stage_dir("gateway")))
            stack.push_async_callback(peers.close)
            await replicas_become(peers, count)
            return peers, *stages

        yield connect


async def replicas_become(peers, count):
    while peers.replicas("authz") != count:
        await asyncio.sleep(0.01)


async def test_a_call_has_its_deadline_and_a_long_one_keeps_its_connection(connect):
    peers, _ = await connect()
    set_deadline(500)
    _, seconds, connection = (await peers.call(AUTHORIZE, Access())).reason.split()
    assert 400 < int(seconds) <= 502
    # Longer than a silent replica is given, and than three pings would take.
    late = await peers.call(AUTHORIZE, Access(verb="wait", name="9"))
    assert late.reason.endswith(connection)


@pytest.mark.parametrize(
    ("access", "code"),
    [
        (Access(verb="abort", name="PERMISSION_DENIED"), 403),
        (Access(verb="abort", name="UNAUTHENTICATED"), 401),
        (Access(verb="abort", name="UNAVAILABLE"), 503),
        (Access(verb="crash"), 503),
        (Access(verb="wait", name="60"), 504),
    ],
)
async def test_a_failure_becomes_a_status_that_quotes_no_data(connect, access, code):
    peers, _ = await connect()
    set_deadline(0.5 if code == 504 else None)
    with pytest.raises(ApiError) as raised:
        await peers.call(AUTHORIZE, access)
    assert (raised.value.code, "secret" in raised.value.message) == (code, False)


async def test_an_outcome_gives_the_whole_status_and_notes(connect):
    peers, _ = await connect()
    gathered = notes.begin()
    with pytest.raises(ApiError) as raised:
        await peers.call(AUTHORIZE, Access(verb="describe"))
    assert (raised.value.code, raised.value.reason, raised.value.retry_after) == (429, "Busy", 7)
    assert gathered.warnings == ["noted"]


async def test_a_replica_gets_calls_only_while_its_health_says_so(connect):
    peers, ill, well = await connect(2)
    await ill.health.set("", HealthCheckResponse.NOT_SERVING)
    await replicas_become(peers, 1)
    answers = [await peers.call(AUTHORIZE, Access()) for _ in range(4)]
    assert {each.reason.split()[0] for each in answers} == {well.address}
    await ill.health.set("", HealthCheckResponse.SERVING)
    await replicas_become(peers, 2)
