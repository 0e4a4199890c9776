"""The handler chain and the routes, beside the reference."""

import pytest

from tests.harness import NS, Create, List, Request, Watch, config_map, eventually, manifest

MAPS = f"/api/v1/namespaces/{NS}/configmaps"
REVIEW = ("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
AGGREGATED = "g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
RBAC = "rbac.authorization.k8s.io"


def who(headers, **options):
    return Request(
        *REVIEW, headers=headers, only=lambda body: body["status"], exact=True, **options
    )


def grant(*rules):
    reference = {"apiGroup": RBAC, "kind": "ClusterRole", "name": NS}
    subjects = [{"kind": "User", "name": NS}]
    return [
        Create(manifest(f"{RBAC}/v1", "ClusterRole", NS, rules=list(rules)), setup=True),
        Create(
            manifest(f"{RBAC}/v1", "ClusterRoleBinding", NS, roleRef=reference, subjects=subjects),
            setup=True,
        ),
    ]


UNKNOWN = (
    *("/foo", "/apis/nope", "/apis/nope/v1", "/apis/nope/v1/things", "/apis/apps/v9", "/api/v2"),
    *("/apis/apps/v9/deployments", "/api/v1/nope", "/api/v1//pods", "/api/v1/proxy/nodes/a"),
    *(f"{MAPS}/a/b/c", "/readyz/nope", "/openapi/v3/nope", "/logs/"),
)
CASES = {
    "unknown-paths": [Request("GET", path, exact=True) for path in UNKNOWN],
    "wrong-methods": [
        Request("POST", "/api/v1"),
        Request("POST", "/version"),
        Request("OPTIONS", MAPS),
        Request("POST", f"{MAPS}/a", {}),
        Request("PUT", MAPS, {}),
        Request("GET", "/debug/flags/v"),
    ],
    "pages": [
        *(
            Request("GET", path, reply_headers=["cache-control"])
            for path in (
                "/healthz",
                "/livez/ping",
                "/readyz?exclude=nope",
                "/apis/apps/",
                "/api/v1/",
            )
        ),
        Request("GET", "/version/", only=lambda body: (sorted(body), body["minor"])),
        Request("GET", "/apis/apps", headers={"Accept": "application/yaml"}),
        Request("GET", "/apis/apps", headers={"Accept": "application/vnd.kubernetes.protobuf"}),
        Request("GET", "/apis", headers={"Accept": "text/html"}),
        Request("GET", "/openapi/v2", headers={"Accept": "text/html"}),
    ],
    "who-may": [
        Request("GET", MAPS, token="wrong", exact=True),
        Request("GET", MAPS, user=None, exact=True),
        Request("GET", "/version", user=None, only=lambda body: body["major"]),
        Request("GET", "/metrics", user="alice", exact=True),
        Request("GET", "/debug/pprof/", user="alice", exact=True),
        Request("DELETE", MAPS, user="alice", exact=True),
        Request(
            "GET", f"{MAPS}?fieldSelector=metadata.name%3Da&watch=True", user="alice", exact=True
        ),
        Request("GET", f"/api/v1/watch/namespaces/{NS}/configmaps/a", user="alice", exact=True),
        Request("PUT", f"/api/v1/namespaces/{NS}/finalize", {}, user="alice", exact=True),
        Request("GET", "/apis/apps/v1/namespaces/a/deployments/b/scale", user="alice", exact=True),
        Request("GET", "/<b>", user="alice", exact=True),
        Request("GET", MAPS, user="alice", headers={"Accept": "application/yaml"}, exact=True),
    ],
    "one-name-by-selector": [
        *grant(
            {
                "apiGroups": [""],
                "resources": ["configmaps"],
                "resourceNames": ["a"],
                "verbs": ["list"],
            }
        ),
        Create(config_map("a"), setup=True),
        Create(config_map("b"), setup=True),
        List(
            config_map("a"),
            params={"fieldSelector": "metadata.name=a"},
            headers={"Impersonate-User": NS},
            until=lambda reply: reply.code == 200,
        ),
        List(
            config_map("a"),
            params={"fieldSelector": "metadata.name!=a"},
            headers={"Impersonate-User": NS},
        ),
        Request(
            "GET",
            f"{MAPS}?fieldSelector=metadata.name%3Da&fieldSelector=",
            headers={"Impersonate-User": NS},
        ),
    ],
    "impersonation": [
        who({"Impersonate-User": "carol"}),
        who(
            [
                ("Impersonate-User", "carol"),
                ("Impersonate-Group", "b"),
                ("Impersonate-Group", "a"),
                ("Impersonate-Uid", "7"),
            ]
        ),
        who(
            [
                ("Impersonate-User", "carol"),
                ("Impersonate-Extra-A.io%2FB", "1"),
                ("Impersonate-Extra-A.io%2FB", "2"),
            ]
        ),
        who({"Impersonate-User": "system:serviceaccount:a:b"}),
        who({"Impersonate-User": "system:serviceaccount:a:b", "Impersonate-Group": "c"}),
        who({"Impersonate-User": "carol", "Impersonate-Group": "system:unauthenticated"}),
        who({"Impersonate-User": "system:anonymous"}),
        who({"Impersonate-User": "carol"}, user="alice"),
        who({"Impersonate-User": "system:serviceaccount:a:b"}, user="alice"),
    ],
    "limits": [
        Request("GET", f"{MAPS}?timeout=soon", exact=True),
        Request("GET", f"{MAPS}?timeout=30s"),
        Request("POST", MAPS, "x" * ((3 << 20) + 1), exact=True),
    ],
    "legacy-watch": [
        Create(config_map("a"), setup=True),
        Create(config_map("b"), setup=True),
        Watch(f"/api/v1/watch/namespaces/{NS}/configmaps", events=2, only=lambda obj: obj["kind"]),
        Watch(f"/api/v1/watch/namespaces/{NS}/configmaps/b/", events=1),
    ],
    "compression": [
        Create(
            config_map("small"),
            headers={"Accept-Encoding": "gzip"},
            reply_headers=["content-encoding"],
        ),
        Create(config_map("large") | {"data": {"a": "x" * 600_000}}, setup=True),
        *(
            Request(
                "GET",
                path,
                headers={"Accept-Encoding": coding},
                reply_headers=["content-encoding", "vary"],
            )
            for path in (MAPS, f"{MAPS}/large")
            for coding in ("br, gzip", "identity")
        ),
    ],
    "audit-id": [
        Request("GET", "/livez", headers={"Audit-ID": "mine"}, reply_headers=["audit-id"])
    ],
}


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_chain(kubestage, reference, steps):
    assert kubestage.play(steps) == reference.play(steps)


def test_each_part_of_an_impersonated_identity_is_authorized(kubestage, reference):
    def refusals(server):
        name = server.namespace()
        rule = {
            "apiGroups": [""],
            "resources": ["users"],
            "resourceNames": [name],
            "verbs": ["impersonate"],
        }
        binding = {
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "User", "name": "bob"}],
        }
        server.create(manifest(f"{RBAC}/v1", "ClusterRole", name, rules=[rule]))
        bound = server.create(manifest(f"{RBAC}/v1", "ClusterRoleBinding", name, **binding))
        acting = {"Impersonate-User": name}
        eventually(lambda: server.request(*REVIEW, user="bob", headers=acting).code == 201)
        more = ("Impersonate-Group", "Impersonate-Uid", "Impersonate-Extra-Scope")
        found = [server.request(*REVIEW, user="bob", headers=acting | {h: "x"}).body for h in more]
        server.request("DELETE", server.path(bound)).ok()
        return found

    ours = refusals(kubestage)
    assert [status["code"] for status in ours] == [403] * 3
    assert ours == refusals(reference)


def test_a_callers_mistake_is_no_500(kubestage):
    assert kubestage.request("GET", "/api", headers={"Impersonate-Group": "a"}).code == 400
    assert kubestage.request("GET", "/api/v1/watch").code == 404
    assert kubestage.request("GET", "/api/v1/namespaces/%FF%00/pods/%ZZ?%FF=%").code in (400, 404)


@pytest.mark.parametrize(
    ("path", "accept"),
    [
        ("/apis", f"application/json;{AGGREGATED}"),
        (
            "/api",
            f"application/vnd.kubernetes.protobuf;{AGGREGATED}",
        ),
        ("/openapi/v3/apis/apps/v1", "application/json"),
    ],
)
def test_etags(kubestage, path, accept):
    first = kubestage.request("GET", path, headers={"Accept": accept})
    assert (first.code, first.headers["content-type"]) == (200, accept)
    for tag, code in ((first.headers["etag"], 304), ('"other"', 200)):
        assert (
            kubestage.request("GET", path, headers={"Accept": accept, "If-None-Match": tag}).code
            == code
        )


def test_an_openapi_hash_is_cached_for_ever_or_redirected(kubestage):
    url = kubestage.request("GET", "/openapi/v3").ok()["paths"]["apis/batch/v1"][
        "serverRelativeURL"
    ]
    assert "immutable" in kubestage.request("GET", url).headers["cache-control"]
    assert kubestage.request("GET", url + "0").headers["location"] == url


def test_the_index_lists_paths_that_answer(kubestage):
    paths = kubestage.request("GET", "/").ok()["paths"]
    assert {"/api/v1", "/apis/apps/v1", "/readyz/shutdown", "/metrics", "/version"} <= set(paths)
    small = [path for path in paths if not path.startswith(("/apis/", "/openapi/"))]
    assert {kubestage.request("GET", path).code for path in small} == {200}


def test_verbose_readiness_names_each_check(kubestage):
    lines = kubestage.request("GET", "/readyz?verbose&exclude=shutdown").text.splitlines()
    assert {"[+]stage/registry ok", "[+]shutdown excluded: ok", "readyz check passed"} <= set(lines)


def test_metrics_have_the_usual_names_and_no_made_up_labels(kubestage):
    kubestage.request("GET", "/api/v1/namespaces/default").ok()
    kubestage.request("GET", "/apis/made.up/v1/inventions")
    text = kubestage.request("GET", "/metrics").text
    labels = 'code="200",component="apiserver",dry_run="",group="",resource="namespaces"'
    assert f"apiserver_request_total{{{labels}," in text
    assert "apiserver_request_duration_seconds_bucket{" in text
    assert "inventions" not in text


def test_profiles(kubestage):
    assert "keep_closing_idle" in kubestage.request("GET", "/debug/pprof/goroutine").text
    assert ";Runner.run" in kubestage.request("GET", "/debug/pprof/profile?seconds=1").text
    assert kubestage.request("GET", "/debug/pprof/profile?seconds=-1").code == 400
    assert "\ndict " in "\n" + kubestage.request("GET", "/debug/pprof/heap").text
