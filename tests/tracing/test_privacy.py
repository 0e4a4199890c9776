"""What may start a trace, and what a trace may hold, as the real Jaeger shows."""

import json
import secrets

import pytest

from tests.access.asking import WHO_AM_I
from tests.admission import hooks as hook_module
from tests.admission import policy_cases as policies
from tests.admission.test_webhooks import MUTATING, hook, install
from tests.harness import config_map, manifest
from tests.harness.steps import Play
from tests.harness.traces import WRITE_PATH, ask_jaeger, trace_of
from tests.tracing.setting import FORCE

STRANGERS = {"anonymous": {"user": None}, "wrong-token": {"token": "wrong"}}


def parent(flags="01"):
    trace_id = secrets.token_hex(16)
    return trace_id, {"traceparent": f"00-{trace_id}-{'1' * 16}-{flags}"}


def whole_trace(server, reply, stages):
    return trace_of(server, reply.headers["x-trace-id"], lambda trace: stages <= trace.services)


def write(server, **options):
    path = "/api/v1/namespaces/default/configmaps"
    return server.request("POST", path, config_map(f"a{secrets.token_hex(4)}"), **options)


def test_a_stranger_cannot_force_a_trace(unsampled):
    chosen = []
    for stranger in STRANGERS.values():
        for path in ("/version", "/api", "/api?timeout=x", "/api/v1/pods?watch=1"):
            trace_id, traced = parent()
            chosen.append(trace_id)
            more = {"tracestate": "ot=th:0", "baggage": "sampled=1", "X-Kubestage-Explain": "true"}
            as_admin = {"Impersonate-User": "admin"}
            for headers in (traced, FORCE, more, traced | FORCE | more, traced | as_admin):
                reply = unsampled.request("GET", path, headers=headers, **stranger)
                assert "x-trace-id" not in reply.headers, (path, headers)
    # Each stage sends its spans in order, so any of theirs would be there before these.
    whole_trace(unsampled, write(unsampled, headers=parent()[1]), WRITE_PATH)
    assert not any(ask_jaeger(unsampled, f"traces/{trace_id}") for trace_id in chosen)


@pytest.mark.parametrize("flags", ["01", "00"])
@pytest.mark.parametrize("stranger", STRANGERS.values(), ids=list(STRANGERS))
def test_nor_choose_the_id_of_one_nor_avoid_one(kubestage, stranger, flags):
    trace_id, headers = parent(flags)
    reply = kubestage.request("GET", "/version", headers=headers, **stranger)
    assert reply.headers.get("x-trace-id", trace_id) != trace_id


def test_an_authenticated_callers_trace_is_continued_whole(unsampled):
    trace_id, headers = parent()
    reply = write(unsampled, headers=headers)
    assert reply.headers["x-trace-id"] == trace_id
    whole_trace(unsampled, reply, WRITE_PATH)
    assert "x-trace-id" not in write(unsampled, headers=parent("00")[1]).headers


def test_forcing_takes_the_right_to(unsampled):
    def ask(user, headers):
        return unsampled.request("POST", WHO_AM_I, {}, user=user, headers=headers)

    assert "x-trace-id" not in ask("bob", FORCE).headers
    whole_trace(unsampled, ask("alice", FORCE), {"gateway", "authn", "authz"})
    trace_id, headers = parent("00")
    assert ask("alice", FORCE | headers).headers["x-trace-id"] == trace_id


@pytest.fixture
def value():
    return f"private{secrets.token_hex(8)}"


def assert_private(server, reply, value, stages=WRITE_PATH):
    text = json.dumps(whole_trace(server, reply, stages).spans)
    assert value not in text and "admin-token" not in text
    return text


def test_a_policys_message_stays_out(kubestage, value):
    quoting = policies.checks("false", messageExpression="'not ' + object.data.a")
    installed = [
        *policies.validating("quoted", validations=quoting),
        *policies.validating("failed", "object.data[object.data.a] == ''"),
    ]
    play, (*steps, unbind, remove) = (
        Play(kubestage),
        policies.case(policies.VALIDATING, installed, []),
    )
    play.run(steps)
    path = f"/api/v1/namespaces/{play.namespace}/configmaps"
    replies = [
        kubestage.request("POST", path, config_map(n, a=value)) for n in ("quoted", "failed")
    ]
    play.run([unbind, remove])
    for reply in replies:
        assert value in reply.text
        assert "admission.denied" in assert_private(kubestage, reply, value)


def test_so_do_a_plugins_message_and_the_registrys(kubestage, value):
    path = f"/api/v1/namespaces/{kubestage.namespace()}/pods"
    containers = [{"name": "a", "image": "a"}]
    specs = ({"priorityClassName": value}, {"restartPolicy": value})
    pods = (manifest("v1", "Pod", "a", spec=spec | {"containers": containers}) for spec in specs)
    for reply in [kubestage.request("POST", path, pod) for pod in pods]:
        assert value in reply.text
        assert_private(kubestage, reply, value)


def test_so_does_whatever_a_webhook_says(kubestage, tmp_path, monkeypatch, value):
    said = {"warnings": [value], "auditAnnotations": {value: value}}
    status = {"code": 403, "reason": value, "message": value, "details": {"name": value}}
    patch = hook_module._patch({"op": "add", "path": f"/data/{value}", "value": value})
    answers = {"changed": said | patch, "denied": said | {"allowed": False, "status": status}}
    monkeypatch.setitem(hook_module.RESPONSES, "quote", lambda asked, _: answers[asked["name"]])
    with hook_module.HookServer(tmp_path) as hooks:
        play = Play(kubestage)
        remove = install(play, hooks, MUTATING, [hook("quote")])
        path = f"/api/v1/namespaces/{play.namespace}/configmaps"
        replies = [kubestage.request("POST", path, config_map(name, a="b")) for name in answers]
        play.run([remove])
    for reply in replies:
        assert value in reply.text
        assert "webhook hook-0" in assert_private(kubestage, reply, value)


def test_so_do_queries_headers_and_proxied_paths(kubestage, value):
    path = f"/api/v1/namespaces/default/services/none/proxy/reset/{value}/?token={value}"
    headers = {"Cookie": value, "baggage": f"a={value}", "X-Api-Key": value}
    reply = kubestage.request("GET", path, headers=headers)
    assert "/services/none/proxy" in assert_private(kubestage, reply, value, {"gateway", "authn"})
    assert_private(kubestage, kubestage.request("GET", "/api", token=value), value, {"authn"})
