"""What a method and a target are taken to ask for, and what is then served."""

import base64
import json
import socket
from urllib.parse import quote, urlsplit

import pytest

from tests.harness import config_map, eventually, manifest
from tests.parsing.comparing import assert_alike, generated, send, spliced

RBAC = "rbac.authorization.k8s.io"
LABELS = {"ok": {"a": "b", "n": "1"}, "no": {"a": "", "in": "in"}, "zz": {"n": "9" * 19}}


@pytest.fixture(scope="module")
def clients(both, namespace):
    """alice may read the Secret `ok`, and no other."""
    rule = {"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["ok"], "verbs": ["*"]}
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "ok"},
        "subjects": [{"kind": "User", "name": "alice"}],
    }
    path = f"/api/v1/namespaces/{namespace}/secrets/ok"
    for server in both:
        for name, labels in LABELS.items():
            server.create(manifest("v1", "Secret", name, metadata={"labels": labels}), namespace)
        server.create(manifest(f"{RBAC}/v1", "Role", "ok", rules=[rule]), namespace)
        server.create(manifest(f"{RBAC}/v1", "RoleBinding", "ok", **binding), namespace)
        eventually(lambda server=server: server.request("GET", path, user="alice").code == 200)
    with both[0].client() as ours, both[1].client() as theirs:
        yield ours, theirs


def served(user, namespace):
    def outcome(client, target):
        target = target.replace("$NS", namespace).encode()
        headers = {"Authorization": f"Bearer {user}-token"}
        with client.stream("GET", "/", headers=headers, extensions={"target": target}) as reply:
            if reply.status_code != 200 or b"watch" in target:
                return reply.status_code
            body = json.loads(reply.read())
        return [each["metadata"]["name"] for each in body.get("items", [body])]

    return outcome


def test_a_right_to_one_name_reaches_no_further(clients, namespace):
    secrets, named = "/api/v1/namespaces/$NS/secrets", "fieldSelector=metadata.name=ok"
    targets = [
        f"{secrets}?{named}",
        f"/api/v1/watch/namespaces/$NS/secrets?{named}",
        f"/api/v1/watch/namespaces/$NS/secrets/ok?{named}",
        "/api/v1/watch/namespaces/$NS/secrets/ok?fieldSelector=metadata.name=no",
        "/api/v1/watch/namespaces/$NS/secrets/ok?fieldSelector=type=Opaque",
        f"{secrets}?{named},metadata.name=no",
        f"{secrets}?{named},metadata.name=zz",
        f"{secrets}?{named},metadata.name==zz",
        f"{secrets}?{named},type!=;",
        f"{secrets}?{named},type!=%zz",
        f"{secrets}?fieldSelector=type!=;&{named}",
        f"{secrets}?{named}&fieldSelector=",
        f"{secrets}?fieldSelector=&{named}",
        f"{secrets}?{named}&limit=x",
        f"{secrets}?{named}&labelSelector=!",
        f"{secrets}?{named}#",
        f"{secrets}?FieldSelector=metadata.name=ok",
        f"/{secrets}/ok",
        "/apis//",
        f"/%2F{secrets[1:]}/ok",
        f"{secrets}%2Fok",
        f"{secrets}/ok/../no",
        f"{secrets}/ok%2F..%2Fno",
        f"{secrets}/%6Fk",
        f"{secrets}/ok%",
        f"{secrets}/ok#",
        f"HTTPS://elsewhere{secrets}/ok",
    ]
    assert_alike(clients, targets, served("alice", namespace))


def test_a_node_watches_its_pods_only_by_the_query_form(clients, namespace):
    own = "fieldSelector=spec.nodeName=node-1"
    targets = [f"/api/v1/pods?watch=1&{own}", f"/api/v1/watch/pods?{own}"]
    targets += [f"/api/v1/pods?watch=1&{own},spec.nodeName!=;"]
    assert_alike(clients, targets, served("node-1", namespace))


def test_a_reviewed_field_key_is_one_key(both):
    def allowed(server, key):
        selector = {"requirements": [{"key": key, "operator": "In", "values": ["node-1"]}]}
        asked = {"verb": "list", "resource": "pods", "fieldSelector": selector}
        spec = {"resourceAttributes": asked}
        review = manifest("authorization.k8s.io/v1", "SelfSubjectAccessReview", spec=spec)
        return server.create(review, user="node-1")["status"]["allowed"]

    keys = ["spec.nodeName", "spec.nodeName=node-1,a", "a=b,spec.nodeName", "spec.nodeName="]
    assert_alike(both, keys, allowed)


def any_request(source):
    steps = ["namespaces", "secrets", "pods", "ok", "watch", "proxy", "status", "log", "finalize"]
    steps += ["", "", ".", "..", "%2F", "a%2Fb", "%2e", "a;b", "a+b", "%C3%A9", "a#b", "%", "%00"]
    root = source.choice(["/api/v1", "/api/v1/namespaces/n", "/apis/apps/v1", "//api/v1", "/apis"])
    parameters = ["watch=1", "watch=0", "watch", "watch=FALSE", "watch=0;", "w%61tch=x", "a=%"]
    parameters += ["limit=x", "limit=", "limit=+5", "timeoutSeconds=9223372036854775808"]
    parameters += ["labelSelector=(", "labelSelector=a", "fieldSelector=", "fieldSelector=x"]
    parameters += [
        f"fieldSelector=metadata.name={name}" for name in ("a", "=b", "..", "%C3%A9", "a;")
    ]
    parameters += ["fieldSelector=metadata.name=b,metadata.name=a"] * 3
    path = "/".join([root, *source.choices(steps, k=source.randint(0, 4))])
    query = "&".join(source.choices(parameters, k=source.randint(0, 3)))
    return source.choice(["GET"] * 5 + ["DELETE", "POST", "PUT", "OPTIONS"]), f"{path}?{query}"


def test_generated_requests_are_judged_as_the_same_thing(clients):
    """A refusal names the verb, the resource, the namespace and the name that were judged."""

    def judged(client, request):
        reply = send(client, *request, user="bob")
        if reply.status_code == 403:
            status = reply.json()
            asked = status["message"].partition(" cannot ")[2].replace("\\x00", "\0")
            return asked, status.get("details", {}).get("name")
        return reply.status_code

    # With no resource after them, these words get the reference's 500.
    requests = [
        (method, target)
        for method, target in generated(any_request, 150)
        if send(clients[1], method, target, user="bob").status_code != 500
    ]
    assert_alike(clients, requests, judged)


def any_path(source):
    steps = ["api", "v1", "namespaces", "$NS", "secrets", "ok"][: source.choice([5, 6])]
    for _ in range(source.randint(0, 2)):
        odd = source.choice(["", "", ".", "..", "%2F", "%2e", "ok", "status"])
        steps.insert(source.randint(0, len(steps)), odd)
    return "".join(source.choice(["/"] * 9 + ["%2F"]) + step for step in steps).replace(
        "%2F", "/", 1
    )


def test_generated_paths_serve_the_same_objects(clients, namespace):
    def found(client, path):
        outcome = served("admin", namespace)(client, path)
        return outcome if isinstance(outcome, list) else "refused"

    assert_alike(clients, generated(any_path, 100), found)


def label_selector(source):
    spaces = ["", "", "", " ", "\t", "\n", "\v", "\x1c", "\x85", "\xa0"]
    keys, signs = ["a", "n", "in", "!a", "A/b", ""], ["=", "==", "!=", ">", "<", "=!", ""]
    values = ["b", "", "0", "in", "-1", "0" * 20 + "1", "9" * 19]

    def term():
        listed = f"({spliced(source, ['b', ',', ',', ' ', 'in', *spaces], 4)})"
        rest = source.choice([(signs, values), ([" in", " notin"], [listed])])
        return "".join(source.choice(each) for each in (keys, spaces, rest[0], spaces[:5], rest[1]))

    return "labelSelector=" + quote(",".join(term() for _ in range(source.randint(1, 2))))


def field_selector(source):
    pieces = ["metadata.name", "type", "=", "==", "!=", "!", "ok", ",", "\\", "\\,", " ", "\n"]
    pieces += ["metadata.name=ok,", "metadata.name!=no,", "type=Opaque,"] * 2
    return "fieldSelector=" + quote(spliced(source, pieces, 4))


def continuation(source):
    start = spliced(source, ["o", "ok", "/", ".", "..", "../", "\0"], 3)
    version = source.choice([-1] * 6 + [0, True, "1", -1.0, 2**63])
    token = json.dumps({"v": "meta.k8s.io/v1", "rv": version, "start": start}).encode()
    ending = source.choice([""] * 6 + ["=", "!", "%0A"])
    return f"continue={base64.urlsafe_b64encode(token).decode().rstrip('=')}{ending}"


@pytest.mark.parametrize("parameter", [label_selector, field_selector, continuation])
def test_generated_parameters_select_the_same_objects(clients, namespace, parameter):
    targets = [f"/api/v1/namespaces/$NS/secrets?{each}" for each in generated(parameter, 100)]
    assert_alike(clients, targets, served("admin", namespace))


@pytest.mark.parametrize("query", ["labelSelector=a=b;c=d", "fieldSelector=%", "dryRun=All;a=b"])
def test_a_delete_is_not_widened_by_a_parameter_that_cannot_be_read(kubestage, query):
    """The reference leaves the parameter out, and deletes everything."""
    path = kubestage.path(kubestage.create(config_map("a"), kubestage.namespace()))
    with kubestage.client() as client:
        reply = send(client, "DELETE", f"{path.removesuffix('/a')}?{query}")
    assert (reply.status_code, query.partition("=")[0] in reply.text) == (400, True)
    assert kubestage.request("GET", path).code == 200


def test_a_body_in_an_unknown_transfer_coding_is_refused(both):
    def is_served(server, coding):
        head = "POST /apis/authentication.k8s.io/v1/selfsubjectreviews HTTP/1.1\r\nHost: a\r\n"
        head += f"Authorization: Bearer admin-token\r\nTransfer-Encoding: {coding}\r\n\r\n"
        url = urlsplit(server.url)
        with (
            socket.create_connection((url.hostname, url.port), timeout=60) as plain,
            server.tls().wrap_socket(plain, server_hostname=url.hostname) as connection,
        ):
            connection.sendall(f"{head}2\r\n{{}}\r\n0\r\n\r\n".encode())
            return int(connection.recv(12).split()[1]) == 201

    assert_alike(both, ["chunked", "Chunked", "gzip, chunked", "chunked, chunked"], is_served)


def test_of_a_repeated_header_the_first_counts(clients):
    def user(client, headers):
        path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
        reply = send(client, "POST", path, headers=headers, content="{}")
        return reply.json()["status"]["userInfo"] if reply.is_success else reply.status_code

    acting = ("Impersonate-User", "carol")
    cases = [
        [("Authorization", "Bearer bob-token")],
        [acting, ("Impersonate-User", "dave")],
        [("Impersonate-User", ""), acting],
        [acting, ("impersonate-group", "a,b"), ("IMPERSONATE-GROUP", "c")],
        [acting, ("Impersonate-Uid", "1"), ("Impersonate-Uid", "2")],
        [acting, ("Impersonate-Extra-A%41", "1"), ("Impersonate-Extra-A%41%", "2")],
        [("Impersonate_User", "carol")],
        [("Content-Type", "text/plain"), ("Content-Type", "application/json")],
        [("Content-Type", "Application/JSON; charset=utf-16"), ("Content-Type", "text/plain")],
    ]
    assert_alike(clients, cases, user)
