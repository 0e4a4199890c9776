"""A request that went wrong is in Jaeger and in the log, though nothing is sampled."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Timer

import httpx
import pytest

from tests.harness import eventually, manifest
from tests.harness.metrics import total
from tests.harness.traces import WRITE_PATH, search, trace_of
from tests.tracing.setting import FORCE, SLOW_SECONDS, create, hooked, logged, stopped

HOOK = "webhook hook-0.example.com"
DEAD = {"clientConfig": {"url": "https://127.0.0.1:1/"}}
LONG = SLOW_SECONDS + 0.4
SAMPLED_OR_NOT = pytest.mark.parametrize("headers", [{}, FORCE], ids=["unsampled", "sampled"])


def line_of(server, trace_id):
    [line] = eventually(lambda: logged(server, "gateway", trace_id=trace_id))
    return line


def is_whole(trace):
    return trace.services >= WRITE_PATH


def test_each_create_that_a_dead_webhook_fails_has_a_trace_and_one_line(unsampled, hooks):
    with hooked(unsampled, hooks, "allow", **DEAD) as path:
        replies = [create(unsampled, path) for _ in range(50)]
    assert {reply.code for reply in replies} == {500}
    for reply in replies:
        trace = trace_of(unsampled, reply.headers["x-trace-id"], is_whole)
        assert trace.root.tags["kubestage.cause"] == HOOK
    failed = [span.service for span in trace.spans if "error" in span.tags]
    assert sorted(failed) == ["admission"] * 2 + ["gateway"] * 2 + ["registry"] * 2
    assert [span.name for span in trace.ancestors(trace.one(HOOK))] == [
        "Admission/Validate",
        "kubestage.v1.Admission/Validate",
        "Registry/Write",
        "kubestage.v1.Registry/Write",
        "create configmaps",
    ]
    lines = logged(unsampled, "gateway", **{"url.path": path, "level": "error"})
    assert [line["trace_id"] for line in lines] == [r.headers["x-trace-id"] for r in replies]
    assert (lines[0]["cause"], lines[0]["user.name"]) == (HOOK, "admin")
    assert "127.0.0.1:1" in lines[0]["error"]
    assert "admin-token" not in json.dumps([lines, trace.spans])


@SAMPLED_OR_NOT
def test_a_slow_create_names_its_webhook(unsampled, hooks, headers):
    with hooked(unsampled, hooks, "hang") as path:
        Timer(LONG, hooks.released.set).start()
        reply = create(unsampled, path, headers=headers)
    assert reply.code == 201
    trace = trace_of(unsampled, reply.headers["x-trace-id"], is_whole)
    assert trace.one(HOOK).seconds > trace.root.seconds / 2
    assert trace.one("etcd txn").tags["db.system.name"] == "etcd"
    assert trace.root.tags["kubestage.trouble"] == "slow" and "error" not in trace.root.tags
    assert line_of(unsampled, trace.id)["cause"] == trace.root.tags["kubestage.cause"] == HOOK


def test_a_timeout_names_what_was_waited_for(unsampled, hooks):
    with hooked(unsampled, hooks, "hang") as path:
        reply = create(unsampled, f"{path}?timeout=700ms")
    assert reply.code == 504
    assert trace_of(unsampled, reply.headers["x-trace-id"], is_whole).one(HOOK)
    assert line_of(unsampled, reply.headers["x-trace-id"])["cause"] == HOOK


def test_so_does_a_request_whose_client_gave_up(unsampled, hooks):
    headers = {"Authorization": "Bearer admin-token"}
    with hooked(unsampled, hooks, "hang") as path, unsampled.client(headers=headers) as client:
        with pytest.raises(httpx.ReadTimeout):
            client.post(path, json={"metadata": {"name": "a"}}, timeout=LONG)
        left = {"url.path": path, "http.response.status_code": 499}
        [line] = eventually(lambda: logged(unsampled, "gateway", **left))
    assert line["cause"] == HOOK
    assert trace_of(unsampled, line["trace_id"], is_whole).one(HOOK)


def test_a_429_is_traced(unsampled):
    namespace = unsampled.namespace()
    spec = {"containers": [{"name": "a", "image": "a"}]}
    pod = unsampled.create(manifest("v1", "Pod", "a", spec=spec), namespace)
    pod["status"] = {"phase": "Running"}
    unsampled.request("PUT", f"{unsampled.path(pod)}/status", pod).ok()
    budget = manifest("policy/v1", "PodDisruptionBudget", "a", spec={"selector": {}})
    unsampled.create(budget, namespace)
    eviction = manifest("policy/v1", "Eviction", "a")
    reply = unsampled.request("POST", f"{unsampled.path(pod)}/eviction", eviction)
    assert reply.code == 429
    root = trace_of(unsampled, reply.headers["x-trace-id"], is_whole).root
    assert (root.tags["kubestage.trouble"], root.tags["kubestage.cause"]) == (
        "throttled",
        "registry",
    )


def test_a_slow_upload_is_the_clients_fault(unsampled):
    def body():
        yield b'{"metadata":'
        time.sleep(LONG)
        yield b'{"name":"a"}}'

    path = f"/api/v1/namespaces/{unsampled.namespace()}/configmaps"
    with unsampled.client(headers={"Authorization": "Bearer admin-token"}) as client:
        reply = client.post(path, content=body(), headers={"Content-Type": "application/json"})
    assert line_of(unsampled, reply.headers["x-trace-id"])["cause"] == "client"


def test_routine_requests_and_watches_leave_nothing(unsampled):
    namespace = unsampled.namespace()
    path = f"/api/v1/namespaces/{namespace}/configmaps"
    watch = unsampled.request("GET", f"{path}?watch=1&timeoutSeconds={SLOW_SECONDS + 1}")
    for reply in (watch, unsampled.request("GET", f"{path}/none"), create(unsampled, path)):
        assert "x-trace-id" not in reply.headers
    trace_of(unsampled, create(unsampled, path, headers=FORCE).headers["x-trace-id"])
    assert len(search(unsampled, "gateway", {"url.path": path})) == 1


@SAMPLED_OR_NOT
def test_a_queue_is_charged_to_the_stage_that_has_it(unsampled, headers):
    path = f"/api/v1/namespaces/{unsampled.namespace()}/configmaps"
    with stopped(unsampled, "admission", LONG):
        reply = create(unsampled, path, headers=headers)
    trace = trace_of(unsampled, reply.headers["x-trace-id"], is_whole)
    queued = max(trace.named("queued at admission"), key=lambda span: span.seconds)
    assert queued.seconds > trace.root.seconds / 2
    call = trace.parent(queued)
    address = f"{call.tags['server.address']}:{call.tags['server.port']}"
    assert address == unsampled.replicas("admission")[0]["address"]
    assert (call.tags["peer.service"], call.tags["span.kind"]) == ("admission", "client")
    assert float(call.tags["kubestage.queued_seconds"]) >= queued.seconds - 0.001
    assert line_of(unsampled, trace.id)["cause"] == "admission"


def test_and_why_says_so_too(unsampled):
    path = f"/api/v1/namespaces/{unsampled.namespace()}/configmaps"
    with stopped(unsampled, "admission", LONG):
        answer = create(unsampled, path, headers={"X-Kubestage-Explain": "true"}).ok()
    most = answer["time"][0]
    assert most["cause"] == "admission" and most["queuedSeconds"] > answer["seconds"] / 2


def test_time_that_overlaps_is_charged_once(unsampled):
    """A refusal waits for four mirrors at once."""
    asking = {"X-Kubestage-Explain": "true"}
    answer = unsampled.request("GET", "/api/v1/secrets", user="bob", headers=asking).ok()
    assert "registry" in [each["cause"] for each in answer["time"]]
    assert sum(each["seconds"] for each in answer["time"]) == pytest.approx(answer["seconds"])


def test_an_answer_that_lies_unread_is_the_callers_fault(unsampled, hooks):
    with hooked(unsampled, hooks, "hang") as path:

        def answer_while_the_gateway_is_stopped():
            eventually(lambda: hooks.calls)
            with stopped(unsampled, "gateway"):
                hooks.released.set()
                time.sleep(2 * LONG)

        Timer(0, answer_while_the_gateway_is_stopped).start()
        reply = create(unsampled, path)
    assert line_of(unsampled, reply.headers["x-trace-id"])["cause"] == "gateway"


def test_a_storm_is_bounded_and_counted(unsampled):
    def counted(outcome):
        url, name = (
            unsampled.replicas("gateway")[0]["ready_url"],
            "kubestage_troubled_requests_total",
        )
        return total(url, name, trouble="failed", outcome=outcome)

    before, began, sent = (counted("reported"), counted("dropped")), time.monotonic(), []
    while len(sent) < 150 or "x-trace-id" in sent[-1].headers:
        sent.append(unsampled.request("GET", "/api?timeout=1ns", user=None))
        assert len(sent) < 5000
    assert {reply.code for reply in sent} == {504}
    traced = sum("x-trace-id" in reply.headers for reply in sent)
    assert 100 <= traced <= 101 + 10 * (time.monotonic() - began)
    assert (counted("reported") - before[0], counted("dropped") - before[1]) == (
        traced,
        len(sent) - traced,
    )
    # Strangers have used up only their own share.
    path = "/api/v1/namespaces/default/configmaps?resourceVersion=99999999&timeout=300ms"
    assert "x-trace-id" in unsampled.request("GET", path).headers


def test_a_stage_that_is_down_is_named(unsampled):
    path = f"/api/v1/namespaces/{unsampled.namespace()}/configmaps"
    with stopped(unsampled, "admission"), ThreadPoolExecutor() as pool:
        advice = "Start admission: it has no ready replica."
        eventually(
            lambda: unsampled.request("GET", "/debug/top").ok()["advice"] == advice, interval=1
        )
        replies = list(pool.map(lambda each: create(unsampled, path, headers=each), (FORCE, {})))
    for reply in replies:
        trace = trace_of(unsampled, reply.headers["x-trace-id"], lambda t: "registry" in t.services)
        call = trace.one("kubestage.v1.Admission/Mutate")
        assert call.tags["peer.service"] == "admission" and "error" in call.tags
        assert line_of(unsampled, trace.id)["cause"] == "admission"
    lines = [each for each in logged(unsampled, "registry") if "to admission" in each["message"]]
    assert lines and all(each["level"] == "warning" and "trace_id" not in each for each in lines)
    eventually(lambda: all(create(unsampled, path).code == 201 for _ in range(4)))
