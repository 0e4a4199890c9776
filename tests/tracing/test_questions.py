"""The searches that the manual shows, and the graph."""

import secrets

from tests.access.asking import binding, role, rule
from tests.harness import config_map, eventually, manifest
from tests.harness.traces import WRITE_PATH, ask_jaeger, search, trace_of
from tests.tracing.setting import create, hooked


def found(server, service, tags, count):
    def has_all():
        traces = search(server, service, tags)
        assert len(traces) == count, traces
        return traces

    return eventually(has_all, interval=0.2)


def test_a_users_refusals_bindings_and_impersonators(kubestage):
    namespace, user = kubestage.namespace(), f"carol-{secrets.token_hex(3)}"
    kubestage.create(role("reader", rule("get", "configmaps")), namespace)
    kubestage.create(binding("reads", "Role/reader", f"User/{user}"), namespace)
    as_user, here = {"Impersonate-User": user}, f"/api/v1/namespaces/{namespace}"
    assert kubestage.request("GET", f"{here}/configmaps/a", headers=as_user).code == 404
    assert kubestage.request("GET", f"{here}/secrets/a", headers=as_user).code == 403
    assert kubestage.request("GET", f"{here}/pods/a", headers=as_user, user="bob").code == 403

    [refused] = found(kubestage, "gateway", {"user.name": user, "kubestage.refused": "true"}, 1)
    assert refused.one("get secrets").tags["kubestage.authz.decision"] == "forbid"
    found(kubestage, "gateway", {"kubestage.authz.binding": f"RoleBinding/reads/{namespace}"}, 1)
    acts = found(kubestage, "gateway", {"kubestage.impersonated": user}, 3)
    tags = [span.tags for trace in acts for span in trace.spans if "url.path" in span.tags]
    assert sorted((t["kubestage.impersonator"], t["kubestage.authz.decision"]) for t in tags) == [
        ("admin", "allow"),
        ("admin", "forbid"),
        ("bob", "forbid"),
    ]


def test_what_touched_a_namespace_an_object_or_a_group(kubestage):
    namespace = kubestage.namespace()
    lease = manifest("coordination.k8s.io/v1", "Lease", "a")
    kubestage.create(lease, namespace)
    assert (
        kubestage.request("POST", kubestage.path(lease, namespace, named=False), lease).code == 409
    )
    kubestage.request("DELETE", kubestage.path(lease, namespace)).ok()
    kubestage.create(config_map("a"), namespace)

    here = {"k8s.namespace.name": namespace}
    found(kubestage, "gateway", here, 5)
    found(kubestage, "gateway", here | {"kubestage.api_group": "coordination.k8s.io"}, 3)
    about = {"kubestage.object": f"leases.coordination.k8s.io/{namespace}/a"}
    spans = [span for trace in found(kubestage, "gateway", about, 3) for span in trace.spans]
    leases = "/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
    assert {span.tags.get("http.route") for span in spans} == {None, leases, f"{leases}/{{name}}"}


def test_only_real_errors_are_marked(kubestage, hooks):
    def errors(reply, services=WRITE_PATH):
        trace = trace_of(kubestage, reply.headers["x-trace-id"], lambda t: t.services >= services)
        return [span.name for span in trace.spans if "error" in span.tags]

    with hooked(kubestage, hooks, "deny") as path:
        denied, missing = create(kubestage, path), kubestage.request("GET", f"{path}/none")
    with hooked(kubestage, hooks, "error", failurePolicy="Ignore") as path:
        ignored = kubestage.request("POST", path, config_map("a"))
    taken = kubestage.request("POST", path, config_map("a"))
    assert [each.code for each in (denied, missing, taken, ignored)] == [409, 404, 409, 201]
    assert errors(denied) == errors(missing, {"registry"}) == []
    assert "etcd txn" not in errors(taken)
    assert errors(ignored) == ["webhook hook-0.example.com"]
    failures = search(kubestage, "admission", {"error": "true"})
    assert ignored.headers["x-trace-id"] in {trace.id for trace in failures}


def test_spans_follow_the_conventions_and_draw_the_architecture(unsampled):
    path = f"/api/v1/namespaces/{unsampled.namespace()}/configmaps"
    force = {"X-Kubestage-Trace": "true"}
    with unsampled.watch(path) as events:

        def delivered():
            reply = create(unsampled, path, headers=force)
            next(events)
            return reply

        # A new watch is fed by a registry until NATS has caught up.
        reply = [delivered() for _ in range(3)][-1]
        trace = trace_of(
            unsampled,
            reply.headers["x-trace-id"],
            lambda trace: trace.services >= WRITE_PATH and trace.named("watch delivery"),
        )
    rpc = {"rpc.system": "grpc", "rpc.service": "kubestage.v1.Authz", "rpc.method": "Authorize"}
    expected = {
        "create configmaps": {"span.kind": "server", "http.request.method": "POST"},
        "kubestage.v1.Authz/Authorize": {"span.kind": "client", "peer.service": "authz"} | rpc,
        "Authz/Authorize": {"span.kind": "server"} | rpc,
        "etcd txn": {"span.kind": "client", "db.system.name": "etcd", "db.operation.name": "txn"},
        "watch delivery": {"messaging.operation.type": "process", "messaging.system": "nats"},
    }
    for name, tags in expected.items():
        assert tags.items() <= trace.one(name).tags.items()
        assert trace.one(name).tags["host.name"]

    links = ask_jaeger(unsampled, "dependencies", lookback=3_600_000)
    assert {(link["parent"], link["child"]) for link in links} == {
        ("gateway", "authn"),
        ("gateway", "authz"),
        ("gateway", "registry"),
        ("registry", "admission"),
        ("registry", "gateway"),
    }
