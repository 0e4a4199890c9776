"""Tokens that the servers sign, and tokens that the test signs with their keys."""

import base64
import json
import time

import pytest
from joserfc.jwk import ECKey

from tests.access.asking import TOKEN_REVIEWS, WHO_AM_I, agreed, pod, who
from tests.access.outside import signed
from tests.harness import NS, Create, Earlier, Request, eventually, manifest

ACCOUNT = manifest("v1", "ServiceAccount", "robot")
NODE = manifest("v1", "Node", NS)
OWNERS = {
    "Pod": pod("p", serviceAccountName="robot", nodeName=NS),
    "Secret": manifest("v1", "Secret", "s"),
    "Node": NODE,
}
SETUP = [Create(each, setup=True) for each in (ACCOUNT, *OWNERS.values())]
TOKENS = f"/api/v1/namespaces/{NS}/serviceaccounts/robot/token"


def bound(kind, name, **more):
    return {"boundObjectRef": {"apiVersion": "v1", "kind": kind, "name": name, **more}}


def with_claims(body):
    payload = body["status"]["token"].split(".")[1]
    claims = json.loads(base64.urlsafe_b64decode(payload + "=="))
    start, bounds = claims.pop("iat"), claims["kubernetes.io"]
    for holder, key in ((claims, "exp"), (claims, "nbf"), (bounds, "warnafter")):
        holder[key] = holder.get(key, start) - start
    return body | {"status": body["status"] | {"token": claims}}


SPECS = {
    "plain": {},
    "shortened": {"expirationSeconds": 100_000},
    "for-another": {"audiences": ["vault"], "expirationSeconds": 600},
    "pod": bound("Pod", "p"),
    "mounted": bound("Pod", "p") | {"expirationSeconds": 3607},
    "secret": bound("Secret", "s"),
    "node": bound("Node", NS),
}


@pytest.mark.parametrize("spec", SPECS.values(), ids=list(SPECS))
def test_token_request(flagged, spec):
    token = Earlier(len(SETUP), "status", "token")
    review = {"spec": {"token": token, "audiences": ["vault", "https://old.example"]}}
    steps = [
        *SETUP,
        Request("POST", TOKENS, {"spec": spec}, only=with_claims),
        Request("POST", WHO_AM_I, {}, token=token),
        Request("POST", TOKEN_REVIEWS, review, only=lambda body: body["status"]),
    ]
    agreed(flagged, lambda server: server.play(steps))


def test_wrong_token_requests(flagged):
    specs = [
        {"expirationSeconds": 599},
        {"expirationSeconds": 2**32 + 1},
        bound("Pod", "absent"),
        bound("Pod", "other"),
        bound("ConfigMap", "s"),
        bound("Secret", "s", uid="another"),
    ]
    metadatas = [{"name": "other"}, {"namespace": "other"}, {"uid": "another"}]
    steps = [
        *SETUP,
        Create(manifest("v1", "ServiceAccount", "other"), setup=True),
        Create(pod("other", serviceAccountName="other"), setup=True),
        *(Request("POST", TOKENS, {"spec": spec}) for spec in specs),
        *(Request("POST", TOKENS, {"metadata": metadata}) for metadata in metadatas),
        Request("POST", TOKENS.replace("robot", "absent"), {}),
        Request("POST", TOKEN_REVIEWS, {}),
    ]
    agreed(flagged, lambda server: server.play(steps))


@pytest.mark.parametrize("kind", ["ServiceAccount", *OWNERS])
def test_token_ends_with_its_object(flagged, kind):
    for server in flagged:
        namespace = server.namespace()
        made = {
            each["kind"]: server.create(
                json.loads(json.dumps(each).replace(NS, namespace)), namespace
            )
            for each in (ACCOUNT, *OWNERS.values())
        }
        spec = bound(kind, made[kind]["metadata"]["name"]) if kind in OWNERS else {}
        path = TOKENS.replace(NS, namespace)
        used, unused = (
            server.request("POST", path, {"spec": spec}).ok()["status"]["token"] for _ in range(2)
        )
        assert who(server, token=used)["uid"] == made["ServiceAccount"]["metadata"]["uid"]
        server.request("DELETE", server.path(made[kind]), {"gracePeriodSeconds": 0}).ok()
        # The reference goes on believing a token for ten seconds after it has been used.
        token = used if server is flagged.kubestage else unused
        eventually(lambda server=server, token=token: who(server, token=token) == 401)


def test_claims_and_keys(flagged, keys):
    now = int(time.time())

    def accepted(server):
        namespace = server.namespace()
        uid = server.create(ACCOUNT, namespace)["metadata"]["uid"]
        bounds = {"namespace": namespace, "serviceaccount": {"name": "robot", "uid": uid}}
        good = {"iss": "https://new.example", "aud": "https://new.example", "kubernetes.io": bounds}
        stranger = bounds | {"serviceaccount": {"name": "robot", "uid": "another"}}
        tokens = {
            "good": signed(good, keys.signing),
            "retired-key": signed(good | {"iss": "https://old.example"}, keys.retired),
            "no-audience": signed(good | {"aud": []}, keys.signing),
            "just-expired": signed(good | {"exp": int(time.time()) - 5}, keys.signing),
            "expired": signed(good | {"exp": now - 100}, keys.signing),
            "early": signed(good | {"nbf": now + 1000}, keys.signing),
            "from-the-future": signed(good | {"iat": now + 1000}, keys.signing),
            "wrong-key": signed(good, ECKey.generate_key()),
            "cut-short": signed(good, keys.signing)[:-8],
            "wrong-issuer": signed(good | {"iss": "https://other.example"}, keys.signing),
            "wrong-audience": signed(good | {"aud": ["vault"]}, keys.signing),
            "wrong-uid": signed(good | {"kubernetes.io": stranger}, keys.signing),
            "malformed": signed(good | {"kubernetes.io": []}, keys.signing),
        }
        return [name for name, token in tokens.items() if who(server, token=token) != 401]

    assert agreed(flagged, accepted) == ["good", "retired-key", "no-audience", "just-expired"]


@pytest.mark.parametrize("state", ["kept", "absent", "replaced", "retired"])
def test_legacy_token(flagged, keys, state):
    for server in flagged:
        namespace = server.namespace()
        uid = server.create(ACCOUNT, namespace)["metadata"]["uid"]
        prefix, subject = "kubernetes.io/serviceaccount", f"system:serviceaccount:{namespace}:robot"
        claims = {
            "iss": "kubernetes/serviceaccount",
            "sub": subject,
            f"{prefix}/namespace": namespace,
            f"{prefix}/secret.name": "s",
            f"{prefix}/service-account.name": "robot",
            f"{prefix}/service-account.uid": uid,
        }
        token = signed(claims, keys.retired)
        labels = {"kubernetes.io/legacy-token-invalid-since": "2020-01-01"}
        secret = manifest(
            "v1",
            "Secret",
            "other" if state == "absent" else "s",
            metadata={"labels": labels if state == "retired" else {}},
            stringData={"token": "another" if state == "replaced" else token},
        )
        path = server.path(server.create(secret, namespace))
        if state != "kept":
            assert who(server, token=token) == 401
            continue
        assert who(server, token=token)["username"] == subject
        eventually(lambda s=server, p=path: "legacy-token-last-used" in s.request("GET", p).text)


@pytest.mark.parametrize("path", ["/.well-known/openid-configuration", "/openid/v1/jwks"])
def test_issuer_documents(flagged, path):
    def fetch(server):
        reply = server.request("GET", path)
        return reply.ok(), reply.headers["content-type"], reply.headers["cache-control"]

    agreed(flagged, fetch)
