"""Every authenticator but service accounts, on good and bad credentials."""

import base64
import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID
from joserfc.jwk import OctKey, RSAKey

from kubestage.pki.authority import Authority, Identity, KeyPair
from tests.access.asking import TOKEN_REVIEWS, agreed, who
from tests.access.outside import DISTRIBUTED
from tests.access.settings import authentication
from tests.harness import eventually, manifest

IS_AUTHORITY = x509.BasicConstraints(ca=True, path_length=None)
UID = x509.NameAttribute(x509.ObjectIdentifier("1.3.6.1.4.1.57683.2"), "u-1")
CAROL = Identity("carol", ("a", "b")).subject()


def issue(issuer, subject=CAROL, *extensions, days=(-1, 1), key=None):
    key, now = key or ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    start, end = (now + timedelta(each) for each in days)
    builder = x509.CertificateBuilder(
        issuer.certificate.subject, subject, key.public_key(), 7, start, end
    )
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return KeyPair(builder.sign(issuer.key, hashes.SHA256()), key)


def through(root, *extensions, **options):
    middle = issue(root, Identity("middle").subject(), *extensions, **options)
    return [issue(middle), middle]


def files(directory, chain):
    certificate, key = chain[0].write(directory / "client")
    certificate.write_bytes(b"".join(each.certificate_pem for each in chain))
    return certificate, key


def name_of(answer):
    return answer if isinstance(answer, int) else answer["username"]


CERTIFICATES = {
    "good": (lambda ca: [issue(ca)], "carol"),
    "with-uid": (lambda ca: [issue(ca, x509.Name([*CAROL, UID]))], "carol"),
    "intermediate": (lambda ca: through(ca, IS_AUTHORITY), "carol"),
    "intermediate-left-out": (lambda ca: through(ca, IS_AUTHORITY)[:1], 401),
    "intermediate-expired": (lambda ca: through(ca, IS_AUTHORITY, days=(-2, -1)), 401),
    "signed-by-a-user": (through, 401),
    "expired": (lambda ca: [issue(ca, days=(-2, -1))], 401),
    "early": (lambda ca: [issue(ca, days=(1, 2))], 401),
    "wrong-key": (lambda ca: [issue(Authority.create("users"))], 401),
    "for-servers": (
        lambda ca: [issue(ca, CAROL, x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]))],
        401,
    ),
    "nameless": (lambda ca: [issue(ca, x509.Name(list(CAROL)[:1]))], 401),
}


@pytest.mark.parametrize(("make", "expected"), CERTIFICATES.values(), ids=list(CERTIFICATES))
def test_certificate(flagged, keys, tmp_path, make, expected):
    certificate = files(tmp_path, make(keys.users))
    assert name_of(agreed(flagged, lambda s: who(s, certificate=certificate))) == expected
    with_token = agreed(flagged, lambda s: who(s, certificate=certificate, user="bob"))
    assert name_of(with_token) == ("bob" if expected == 401 else expected)


@pytest.mark.parametrize(
    ("authority", "name", "expected"),
    [
        ("proxies", "front-proxy-client", "dave"),
        ("proxies", "another", 401),
        ("users", "front-proxy-client", "front-proxy-client"),
        (None, "", 403),
    ],
)
def test_front_proxy(flagged, keys, tmp_path, authority, name, expected):
    headers = [
        ("X-Remote-User", "dave"),
        ("X-Remote-Uid", "d-1"),
        ("X-Remote-Group", "one"),
        ("X-Remote-Group", "two,three"),
        ("X-Remote-Extra-Example.com%2FScope", "read"),
    ]
    certificate = authority and getattr(keys, authority).issue(Identity(name)).write(tmp_path / "c")
    answer = agreed(flagged, lambda s: who(s, certificate=certificate, headers=headers))
    assert name_of(answer) == expected


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Bearer bob-token", "bob"),
        ("bEARER bob-token and more", "bob"),
        ("Bearer  bob-token", 403),
        ("Bearer", 403),
        ("Basic Ym9iOmJvYg==", 403),
        ("Bearer BOB-TOKEN", 401),
        ("Bearer a.b.c", 401),
        ("Bearer e30.W10.", 401),
        ("Bearer e30.eyJpc3MiOltdfQ.", 401),
        ("Bearer hook-good", "hooked"),
        ("Bearer hook-elsewhere", 401),
        ("Bearer hook-error", 401),
    ],
)
def test_authorization_header(flagged, header, expected):
    answer = agreed(flagged, lambda s: who(s, headers={"Authorization": header}))
    assert name_of(answer) == expected


def test_token_webhook_is_asked_once(flagged, outside):
    def asked(server):
        assert [who(server, token="asked-twice") for _ in range(2)] == [401, 401]
        bodies = outside.bodies("authn", server.name)
        return [(e["apiVersion"], e["spec"]) for e in bodies if e["spec"]["token"] == "asked-twice"]

    assert len(agreed(flagged, asked)) == 1


@pytest.mark.parametrize("token", ["bob-token", "hook-good", "hook-elsewhere", "wrong"])
@pytest.mark.parametrize("audiences", [[], ["other"], ["other", "https://old.example"]])
def test_token_review(flagged, token, audiences):
    def review(server):
        body = {"spec": {"token": token, "audiences": audiences}}
        status = server.request("POST", TOKEN_REVIEWS, body).ok()["status"]
        return status | {"error": bool(status.get("error"))}

    agreed(flagged, review)


@pytest.mark.parametrize(
    ("offered", "expected"),
    [("{0}, other", 404), ("{0}", 401), ("{0}, {0}, other", 401), ("{0}!, other", 401)],
)
def test_token_in_websocket_protocol(flagged, offered, expected):
    encoded = base64.urlsafe_b64encode(b"admin-token").decode().rstrip("=")
    headers = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Protocol": offered.format(
            f"base64url.bearer.authorization.k8s.io.{encoded}"
        ),
    }
    path = "/api/v1/namespaces/absent"
    code = agreed(flagged, lambda s: s.request("GET", path, user=None, headers=headers).code)
    assert code == expected


BOOTSTRAP = {
    "aaaaaa": ({}, True),
    "bbbbbb": ({"auth-extra-groups": "system:bootstrappers:z,system:bootstrappers:a"}, True),
    "cccccc": ({"auth-extra-groups": "system:masters"}, False),
    "dddddd": ({"expiration": "2001-01-01T00:00:00Z"}, False),
    "eeeeee": ({"expiration": "2999-01-01T00:00:00Z"}, True),
    "ffffff": ({"expiration": "soon"}, False),
    "gggggg": ({"usage-bootstrap-authentication": "false"}, False),
    "hhhhhh": ({"token-secret": "f" * 16}, False),
    "iiiiii": ({"token-id": "jjjjjj"}, False),
}


def bootstrap_secret(name, changes):
    data = {"token-id": name, "token-secret": "0" * 16, "usage-bootstrap-authentication": "true"}
    secret = manifest("v1", "Secret", f"bootstrap-token-{name}", stringData=data | changes)
    return secret | {"type": "bootstrap.kubernetes.io/token"}


@pytest.mark.parametrize("name", BOOTSTRAP)
def test_bootstrap_token(flagged, name):
    changes, is_good = BOOTSTRAP[name]
    later = f"{name[:5]}0"
    for server in flagged:
        server.create(bootstrap_secret(name, changes), "kube-system")
    # The reference learns of Secrets late, but in order.
    flagged.reference.create(bootstrap_secret(later, {}), "kube-system")
    eventually(lambda: who(flagged.reference, token=f"{later}.{'0' * 16}") != 401)
    answer = agreed(flagged, lambda s: who(s, token=f"{name}.{'0' * 16}"))
    assert name_of(answer) == (f"system:bootstrap:{name}" if is_good else 401)


def await_issuer(pair, outside):
    """The reference first asks the issuer some seconds after it starts."""
    for server in pair:
        token = outside.id_token(sub="first", tenant="blue")
        eventually(lambda server=server, token=token: who(server, token=token) != 401)


SHARED_CLAIMS = [
    ({}, True),
    ({"jti": "j-1", "aud": ["x", "cluster"]}, True),
    ({"aud": "x"}, False),
    ({"exp": 1}, False),
    ({"exp": None}, False),
    ({"exp": "never"}, False),
    ({"nbf": int(time.time()) + 86400}, False),
    ({"iss": "https://127.0.0.1:1"}, False),
    ({"sub": None}, False),
    ({"sub": 5}, False),
    ({"tenant": "red"}, False),
    ({"tenant": None}, False),
    ({"key": RSAKey.generate_key(2048, {"kid": "r"})}, False),
    ({"key": OctKey.generate_key(), "algorithm": "HS256"}, False),
]


def check_id_token(pair, outside, claims, is_good):
    await_issuer(pair, outside)
    token = outside.id_token(**{"sub": "erin", "tenant": "blue"} | claims)
    assert (agreed(pair, lambda s: who(s, token=token)) != 401) == is_good


@pytest.mark.parametrize(
    ("claims", "is_good"),
    [
        *SHARED_CLAIMS,
        ({"groups": ["a", "b"]}, True),
        ({"groups": "a"}, True),
        ({"groups": [1]}, False),
        ({"algorithm": "PS256"}, False),
    ],
)
def test_oidc_by_flags(flagged, outside, claims, is_good):
    check_id_token(flagged, outside, claims, is_good)


@pytest.mark.parametrize(
    ("claims", "is_good"),
    [
        *SHARED_CLAIMS,
        ({"aud": "second", "roles": ["a", "", "b"], "team": "t", "level": 2}, True),
        ({"team": ["t", "", "u"], "algorithm": "PS256"}, True),
        ({"team": 5}, False),
        ({"level": 1}, False),
        ({"roles": "system:masters"}, False),
    ],
)
def test_oidc_by_file(structured, outside, claims, is_good):
    check_id_token(structured, outside, claims, is_good)


@pytest.mark.parametrize("source", [*DISTRIBUTED, "unlisted"])
def test_oidc_groups_in_a_distributed_claim(flagged, outside, source):
    places = {
        name: {"endpoint": f"{outside.url}/claims/{name}", "access_token": "t"}
        for name in DISTRIBUTED
    }
    claims = {"_claim_names": {"groups": source}, "_claim_sources": places}
    if source == "good":
        # The reference refuses it until it has fetched the issuer's keys a second time.
        await_issuer(flagged, outside)
        token = outside.id_token(sub="erin", tenant="blue", **claims)
        eventually(lambda: who(flagged.reference, token=token) != 401)
    check_id_token(flagged, outside, claims, source == "good")
    assert source == "unlisted" or outside.bodies(f"claims/{source}", "t")


def test_oidc_unsigned_token(flagged, outside):
    payload = outside.id_token(sub="erin", tenant="blue").split(".")[1]
    header = base64.urlsafe_b64encode(b'{"alg": "none"}').decode()
    token = f"{header}.{payload}."
    assert agreed(flagged, lambda s: who(s, token=token)) == 401


def test_oidc_issuer_adds_a_key(flagged, outside):
    outside.keys.append(RSAKey.generate_key(2048, {"kid": "new"}))
    token = outside.id_token(outside.keys[-1], sub="erin", tenant="blue")
    assert name_of(who(flagged.kubestage, token=token)) == f"{outside.url}#erin"


def test_anonymous_only_on_listed_paths(structured):
    paths = ("/livez", "/livez/ping", "/version")
    codes = agreed(structured, lambda s: [s.request("GET", p, user=None).code for p in paths])
    assert codes == [200, 401, 401]


def test_configuration_reloads_and_survives_a_bad_edit(structured, outside):
    server, token = structured.kubestage, outside.id_token(sub="erin", tenant="blue")
    file, log = server.directory.parent / "authn-kubestage.json", server.directory / "logs"
    file.write_text("jwt: [")
    eventually(lambda: any("keeping the previous" in f.read_text() for f in log.glob("authn*")))
    assert name_of(who(server, token=token)) == "jwt:erin"
    for prefix in ("new:", "jwt:"):
        file.write_text(json.dumps(authentication(outside, prefix)))
        eventually(lambda p=prefix: name_of(who(server, token=token)) == f"{p}erin")
