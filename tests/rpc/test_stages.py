"""What every running stage offers, and what the registry lets each of them do."""

import json

import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from kubestage.api.users import new_user
from kubestage.contracts.registry import LIST, READ, WRITE
from kubestage.flags import stage_packages
from kubestage.pb.registry_pb2 import Request
from kubestage.pki.authority import Authority, Identity
from kubestage.rpc.wire import DOMAIN
from tests.harness.metrics import scrape

NAMESPACE = {"version": "v1", "resource": "namespaces", "name": "default"}


def channel(kubestage, caller, callee):
    folder = kubestage.pki.stage_dir(caller)
    keys = ((folder / name).read_bytes() for name in ("ca.crt", "tls.key", "tls.crt"))
    credentials = grpc.ssl_channel_credentials(*keys)
    options = [("grpc.ssl_target_name_override", callee + DOMAIN)]
    return grpc.secure_channel(kubestage.replicas(callee)[0]["address"], credentials, options)


def call(kubestage, caller, method, request):
    with channel(kubestage, caller, method.stage) as opened:
        send = opened.unary_unary(method.path, Request.SerializeToString, method.reply.FromString)
        return send(request, timeout=60)


@pytest.mark.parametrize("stage", stage_packages())
def test_a_stage_has_metrics(kubestage, stage):
    names = {sample.name for sample in scrape(kubestage.replicas(stage)[0]["ready_url"])}
    assert {"kubestage_calls_in_flight", "process_cpu_seconds_total"} <= names


@pytest.mark.parametrize("stage", sorted(set(stage_packages()) - {"gateway"}))
def test_a_stage_has_grpc_health(kubestage, stage):
    with channel(kubestage, "gateway", stage) as opened:
        reply = health_pb2_grpc.HealthStub(opened).Check(
            health_pb2.HealthCheckRequest(), timeout=60
        )
    assert reply.status == health_pb2.HealthCheckResponse.SERVING


def test_a_batched_method_is_also_an_ordinary_one(kubestage):
    assert call(kubestage, "admission", READ, Request(verb="get", **NAMESPACE)).code == 200


@pytest.mark.parametrize(
    ("caller", "method", "sent", "why"),
    [
        ("authz", READ, Request(verb="get", **NAMESPACE), "may not get namespaces"),
        ("admission", WRITE, Request(verb="delete", **NAMESPACE), "may not delete namespaces"),
        ("authn", READ, Request(verb="get", user=new_user("x"), **NAMESPACE), "speak for a user"),
    ],
)
def test_a_stage_is_held_to_its_grants(kubestage, caller, method, sent, why):
    with pytest.raises(grpc.RpcError) as raised:
        call(kubestage, caller, method, sent)
    assert raised.value.code() == grpc.StatusCode.PERMISSION_DENIED
    assert why in raised.value.details()


def test_a_stage_describes_its_services(kubestage):
    with channel(kubestage, "gateway", "registry") as opened:
        described = ProtoReflectionDescriptorDatabase(opened)
        assert {"kubestage.v1.Registry", "grpc.health.v1.Health"} <= set(described.get_services())
        service = DescriptorPool(described).FindServiceByName("kubestage.v1.Registry")
    assert "Read" in service.methods_by_name


def test_a_stream_is_an_ordinary_one_too(kubestage):
    asked = Request(verb="list", version="v1", resource="namespaces")
    asked.user.CopyFrom(new_user("admin"))
    with channel(kubestage, "gateway", "registry") as opened:
        send = opened.unary_stream(LIST.path, Request.SerializeToString, LIST.reply.FromString)
        listed = json.loads(b"".join(reply.body for reply in send(asked, timeout=60)))
    assert "default" in {each["metadata"]["name"] for each in listed["items"]}


@pytest.mark.parametrize(
    ("path", "sent", "code"),
    [
        ("/kubestage.v1.Registry/Nothing", b"", grpc.StatusCode.UNIMPLEMENTED),
        (READ.path, b"\xff", grpc.StatusCode.INVALID_ARGUMENT),
    ],
)
def test_a_wrong_call_is_refused(kubestage, path, sent, code):
    with channel(kubestage, "gateway", "registry") as opened, pytest.raises(grpc.RpcError) as got:
        opened.unary_unary(path)(sent, timeout=60)
    assert got.value.code() == code


@pytest.mark.parametrize("shown", ["no certificate", "another authority's"])
def test_a_stranger_cannot_connect(kubestage, shown):
    pair = Authority.create("stranger").issue(Identity("gateway" + DOMAIN))
    keys = () if shown == "no certificate" else (pair.key_pem, pair.certificate_pem)
    authority = (kubestage.pki.stage_dir("gateway") / "ca.crt").read_bytes()
    options = [("grpc.ssl_target_name_override", "registry" + DOMAIN)]
    address = kubestage.replicas("registry")[0]["address"]
    credentials = grpc.ssl_channel_credentials(authority, *keys)
    with grpc.secure_channel(address, credentials, options) as opened:
        with pytest.raises(grpc.RpcError) as got:
            opened.unary_unary(READ.path)(b"", timeout=60)
        assert got.value.code() == grpc.StatusCode.UNAVAILABLE
