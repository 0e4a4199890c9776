"""Admission judges the subject that the signer will write into the certificate."""

import base64

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa

from tests.harness import eventually, manifest
from tests.parsing.comparing import assert_alike, generated

CLIENT, KUBELET = "kubernetes.io/kube-apiserver-client", "kubernetes.io/kubelet-serving"
KEY = ed25519.Ed25519PrivateKey.from_private_bytes(bytes(32))
CN, ORGANIZATION, ALTERNATIVE_NAMES = b"\x55\x04\x03", b"\x55\x04\x0a", b"\x55\x1d\x11"
UTF8, PRINTABLE, T61, IA5, VISIBLE, UNIVERSAL, BMP, OCTETS = 12, 19, 20, 22, 26, 28, 30, 4
BEGIN, END = b"-----BEGIN CERTIFICATE REQUEST-----", b"-----END CERTIFICATE REQUEST-----"


def der(tag, *parts):
    """By hand, since cryptography will not build the odd ones."""
    size = len(content := b"".join(parts))
    digits = size.to_bytes(2).lstrip(b"\0")
    return bytes([tag, size] if size < 128 else [tag, 128 + len(digits), *digits]) + content


def part(kind, text, tag=UTF8):
    encoded = text.encode(
        {BMP: "utf-16-be", UNIVERSAL: "utf-32-be", T61: "latin-1"}.get(tag, "utf-8")
    )
    return der(0x30, der(6, kind), der(tag, encoded))


def request(*groups, alternatives=()):
    """Each group is one part of the subject, or a list of them."""
    sets = [der(0x31, *(sorted(each) if isinstance(each, list) else [each])) for each in groups]
    key = KEY.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    extensions = [der(0x30, der(6, ALTERNATIVE_NAMES), der(4, der(0x30, n))) for n in alternatives]
    asked = der(
        0x30, der(6, bytes.fromhex("2a864886f70d01090e")), der(0x31, der(0x30, *extensions))
    )
    signed = der(0x30, der(2, b"\0"), der(0x30, *sets), key, der(0xA0, asked))
    whole = der(0x30, signed, der(0x30, der(6, b"\x2b\x65\x70")), der(3, b"\0", KEY.sign(signed)))
    return BEGIN + b"\n" + base64.encodebytes(whole) + END + b"\n"


OWN = request(part(CN, "system:node:node-1"), part(ORGANIZATION, "system:nodes"))
STOLEN = request(part(CN, "system:node:node-2"), part(ORGANIZATION, "system:masters"))


def answer(server, text, signer=CLIENT, user="admin"):
    spec = {"request": base64.b64encode(text).decode(), "signerName": signer, "usages": ["any"]}
    obj = manifest("certificates.k8s.io/v1", "CertificateSigningRequest", "dry", spec=spec)
    path = server.path(obj, named=False)
    return server.request("POST", f"{path}?dryRun=All", obj, user=user).code


@pytest.fixture(scope="module", autouse=True)
def node_may_ask(strict):
    """These servers have no Node authorizer, whose refusal would pass for NodeRestriction's."""
    group = "rbac.authorization.k8s.io"
    role = {"apiGroup": group, "kind": "ClusterRole", "name": "system:node-bootstrapper"}
    subjects = [{"kind": "User", "name": "system:node:node-1"}]
    binding = manifest(f"{group}/v1", "ClusterRoleBinding", "asks", roleRef=role, subjects=subjects)
    for server in strict:
        server.create(binding)
        eventually(lambda server=server: answer(server, OWN, KUBELET, "node-1") == 201)
    yield
    for server in strict:
        server.request("DELETE", server.path(binding)).ok()


def as_user_and_as_node(server, text):
    return answer(server, text), answer(server, text, KUBELET, "node-1")


@pytest.mark.parametrize(
    "text",
    [
        b" " + OWN + STOLEN,
        request(part(CN, "system:node:node-2"), part(ORGANIZATION, "system:masters\0", BMP)),
        request(
            part(CN, "system:node:node-2"),
            part(CN, "system:node:node-1", VISIBLE),
            part(ORGANIZATION, "system:masters"),
        ),
    ],
    ids=["indented block", "closing NUL", "kind of string that Go passes over"],
)
def test_a_hidden_subject_is_refused(strict, text):
    assert [as_user_and_as_node(server, text) for server in strict] == [(403, 403)] * 2


@pytest.mark.parametrize(
    "text",
    [
        STOLEN.replace(BEGIN, BEGIN + b"\nnote: -----BEGIN \n") + OWN,
        b"\n-----END " + OWN + STOLEN,
    ],
    ids=["in a header", "in an END line"],
)
def test_a_block_that_releases_of_go_disagree_on_is_refused(strict, text):
    """Go 1.25.5 reads OWN in both, and 1.24.7 reads STOLEN."""
    assert as_user_and_as_node(strict.kubestage, text) == (422, 403)


def test_keys_that_the_signer_cannot_read_are_refused(strict):
    def code(server, signing):
        built = x509.CertificateSigningRequestBuilder(x509.Name([])).sign(*signing)
        return answer(server, built.public_bytes(serialization.Encoding.PEM))

    curves = [ec.SECP224R1(), ec.SECP256R1(), ec.SECP521R1(), ec.SECP256K1()]
    signings = [(ec.generate_private_key(curve), hashes.SHA256()) for curve in curves]
    rsa_key = rsa.generate_private_key(65537, 1024)
    signings += [(rsa_key, each()) for each in (hashes.SHA224, hashes.SHA512, hashes.SHA3_256)]
    assert_alike(strict, [*signings, (ed448.Ed448PrivateKey.generate(), None)], code)


def any_armour(source):
    noise = [b" ", b"\t", b"\r", b"\n", b"\v", b"a: b\n", b"#", b"=", b"-", b"\xef\xbb\xbf"]
    noise += [BEGIN + b"\n", END + b"\n", b"-----BEGIN A-----\n-----END A-----\n"]
    lines = b"".join(source.choices([OWN, STOLEN], k=2)).splitlines(keepends=True)
    for _ in range(source.randint(1, 2)):
        at, extra = source.choice([0, 0, 1, 2, len(lines) // 2 - 1]), source.choice(noise)
        lines[at] = source.choice([extra + lines[at], lines[at][:-1] + extra + b"\n"])
    return b"".join(lines).replace(b"\n", source.choice([b"\n", b"\n", b"\r\n"]))


def any_subject(source):
    def any_part():
        kind, text = source.choice(
            [
                (CN, "system:node:node-1"),
                (CN, "system:node:node-2"),
                (ORGANIZATION, "system:masters"),
            ]
        )
        tag = source.choice([UTF8, UTF8, PRINTABLE, T61, IA5, VISIBLE, UNIVERSAL, BMP, BMP, OCTETS])
        return part(kind, text + source.choice(["", "", "", "\0", "\0\0", " ", "é"]), tag)

    names = [der(0x82, b"a"), der(0x82, b"\xff"), der(0x87, b"abcd"), der(0x87, b"abc")]
    names += [der(0x86, b"https://a/"), der(0x86, b"https://a b/"), der(0x86, b"https://a..b/")]
    groups = [
        [any_part() for _ in range(source.randint(1, 2))] for _ in range(source.randint(1, 2))
    ]
    return request(*groups, alternatives=source.choices(names, k=source.choice([0, 0, 0, 1, 2])))


@pytest.mark.parametrize("make", [any_armour, any_subject])
def test_generated_requests_get_the_same_answers(strict, make):
    # A BEGIN line with a colon is among what releases of Go disagree on.
    texts = [text for text in generated(make, 50) if BEGIN + b"a: b" not in text]
    assert_alike(strict, texts, as_user_and_as_node)
