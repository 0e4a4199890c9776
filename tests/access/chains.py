"""Certificate chains with unusual extensions, keys and signatures, chosen by name or by a seed."""

import random
from datetime import UTC, datetime, timedelta
from functools import cache
from ipaddress import ip_address, ip_network
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat import asn1
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import dsa, ec, ed448, ed25519, padding, rsa
from cryptography.x509 import DirectoryName, DNSName, IPAddress, RFC822Name
from cryptography.x509 import UniformResourceIdentifier as Uri
from cryptography.x509.name import _ASN1Type
from cryptography.x509.oid import ExtendedKeyUsageOID as Purpose
from cryptography.x509.oid import ExtensionOID, NameOID

from kubestage.pki.authority import Identity, KeyPair

ANY, ONE, TWO = map(x509.ObjectIdentifier, ("2.5.29.32.0", "1.2.3.1", "1.2.3.2"))
HOLDER = "front-proxy-client"
ELSEWHERE = DirectoryName(Identity("a", ("tenants",)).subject())
URI = Uri("http://ca.example.com/a")


class Plan(NamedTuple):
    """For one certificate. `signing` is how its issuer signs it."""

    critical: tuple = ()
    plain: tuple = ()
    key: str = "p256"
    signing: str = "sha256"
    subject: x509.Name | None = None
    edit: tuple[bytes, bytes] | None = None
    """Bytes to swap for as many others, to make what the builder refuses to."""


def critical(*extensions):
    return Plan(critical=extensions)


def plain(*extensions):
    return Plan(plain=extensions)


def policies(*names):
    return x509.CertificatePolicies([x509.PolicyInformation(name, None) for name in names])


def _sequence(content):
    return b"\x30" + asn1.encode_der(content)[1:]


def mappings(*pairs):
    listed = b"".join(_sequence(b"".join(map(asn1.encode_der, pair))) for pair in pairs)
    return x509.UnrecognizedExtension(ExtensionOID.POLICY_MAPPINGS, _sequence(listed))


def names(*listed):
    return x509.SubjectAlternativeName(listed)


def usage(*allowed):
    every = "digital_signature content_commitment key_encipherment data_encipherment key_agreement"
    every += " key_cert_sign crl_sign encipher_only decipher_only"
    return x509.KeyUsage(**{name: name in allowed for name in every.split()})


def spelt(text, kind):
    group = x509.NameAttribute(NameOID.ORGANIZATION_NAME, text, kind)
    return Plan(subject=x509.Name([group, *Identity(HOLDER).subject()]))


KEYS = {
    "p256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "p224": lambda: ec.generate_private_key(ec.SECP224R1()),
    "p384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "secp256k1": lambda: ec.generate_private_key(ec.SECP256K1()),
    "brainpool": lambda: ec.generate_private_key(ec.BrainpoolP256R1()),
    "ed25519": ed25519.Ed25519PrivateKey.generate,
    "ed448": ed448.Ed448PrivateKey.generate,
    "rsa": cache(lambda: rsa.generate_private_key(65537, 2048)),
    "dsa": cache(lambda: dsa.generate_private_key(2048)),
}
SIGNINGS = {
    "sha256": (hashes.SHA256(), None),
    "sha512": (hashes.SHA512(), None),
    "sha224": (hashes.SHA224(), None),
    "sha3": (hashes.SHA3_256(), None),
    "pss": (hashes.SHA256(), padding.PSS(padding.MGF1(hashes.SHA256()), 32)),
    "pss-salt": (hashes.SHA256(), padding.PSS(padding.MGF1(hashes.SHA256()), 20)),
    "pss-mask": (hashes.SHA256(), padding.PSS(padding.MGF1(hashes.SHA384()), 32)),
}
ODD_EXTENSIONS = [
    x509.PrecertPoison(),
    x509.OCSPNoCheck(),
    x509.TLSFeature([x509.TLSFeatureType.status_request]),
    x509.IssuerAlternativeName([URI]),
    x509.SubjectKeyIdentifier(b"key"),
    x509.AuthorityKeyIdentifier(b"key", None, None),
    x509.AuthorityInformationAccess([x509.AccessDescription(ONE, URI)]),
    x509.SubjectInformationAccess([x509.AccessDescription(ONE, URI)]),
    x509.CRLDistributionPoints([x509.DistributionPoint([URI], None, None, None)]),
    x509.CRLDistributionPoints([x509.DistributionPoint(None, ELSEWHERE.value.rdns[0], None, None)]),
    x509.FreshestCRL([x509.DistributionPoint([URI], None, None, None)]),
    x509.UnrecognizedExtension(ONE, b"\5\0"),
    x509.UnrecognizedExtension(ExtensionOID.POLICY_MAPPINGS, b"\5\0"),
    x509.ExtendedKeyUsage([Purpose.SERVER_AUTH]),
    x509.ExtendedKeyUsage([Purpose.CLIENT_AUTH, ONE]),
    x509.ExtendedKeyUsage([Purpose.ANY_EXTENDED_KEY_USAGE]),
    x509.BasicConstraints(True, 0),
    x509.BasicConstraints(True, 1),
    x509.BasicConstraints(False, None),
    usage("digital_signature"),
    usage("digital_signature", "key_cert_sign"),
    policies(ONE, ONE),
    names(ELSEWHERE),
]
NAMES = [
    *map(DNSName, ("example.com", "a.Example.com", "*.example.com", "other.org", "example.com.")),
    *map(RFC822Name, ("a@example.com", "b@a.example.com", "a@other.org")),
    *map(Uri, ("spiffe://example.com/a", "https://a.example.com:1", "urn:a", "https://10.0.0.1")),
    Uri("https://a..b/"),
    *(IPAddress(ip_address(each)) for each in ("10.0.0.1", "11.0.0.1", "::1")),
    ELSEWHERE,
]
SUBTREES = [
    *map(DNSName, ("example.com", ".example.com", "b.example.com", "org", "", "a..b")),
    *map(RFC822Name, ("example.com", ".example.com", "a@EXAMPLE.com")),
    *map(Uri, ("example.com", ".example.com", "10.0.0.1")),
    *(IPAddress(ip_network(each)) for each in ("10.0.0.0/8", "::/0")),
    ELSEWHERE,
]
EXPLICIT = x509.PolicyConstraints(0, None)
ONLY_EXAMPLE = x509.NameConstraints([DNSName("example.com")], None)

# Each is whether the reference accepts it, then the plans from the first intermediate to the leaf.
NAMED = {
    "directory-name": (False, critical(x509.NameConstraints([ELSEWHERE], None)), Plan()),
    "directory-name-advised": (True, plain(x509.NameConstraints([ELSEWHERE], None)), Plan()),
    "explicit-policy": (False, critical(EXPLICIT), Plan()),
    "explicit-policy-advised": (False, plain(EXPLICIT), Plan()),
    "explicit-policy-met": (True, critical(EXPLICIT, policies(ONE)), critical(policies(ONE))),
    "issuer-in-another-kind-of-string": (False, Plan(), Plan(edit=(b"\x0c\4ca-1", b"\x13\4ca-1"))),
    "poison": (False, critical(x509.PrecertPoison())),
    "permitted-name": (True, critical(ONLY_EXAMPLE), plain(names(DNSName("a.example.com")))),
    "forbidden-name": (False, critical(ONLY_EXAMPLE), plain(names(DNSName("other.org")))),
    "negative-serial": (False, Plan(edit=(b"\2\1\7", b"\2\1\xf7"))),
    "universal-string": (False, spelt("a", _ASN1Type.UniversalString)),
    "closing-nul": (True, spelt("a\0", _ASN1Type.BMPString)),
    "latin-1": (True, spelt("é", _ASN1Type.T61String)),
    "leaf-ed25519": (True, Plan(key="ed25519")),
    "leaf-ed448": (False, Plan(key="ed448")),
    **{f"by-{key}": (True, Plan(key=key), Plan()) for key in ("p224", "p384", "ed25519", "rsa")},
    **{
        f"by-{key}": (False, Plan(key=key), Plan())
        for key in ("secp256k1", "brainpool", "ed448", "dsa")
    },
    **{
        f"with-{how}": (how in ("sha256", "sha512", "pss"), Plan(key="rsa"), Plan(signing=how))
        for how in SIGNINGS
    },
}


def generated(seed):
    """Plans on one theme, since a chain with a fault of every kind would only ever be refused."""
    chance = random.Random(seed)
    theme = chance.choice([_odd, _about_names, _about_policies])
    plans, length = [], chance.randint(1, 4)
    for position in range(1, length + 1):
        extensions = theme(chance, position == length)
        marked = chance.randint(0, len(extensions))
        self_issued = 1 < position < length and chance.random() < 0.2
        subject = (plans[-1].subject if self_issued else None) or _subject(position, length)
        plans.append(Plan(tuple(extensions[:marked]), tuple(extensions[marked:]), subject=subject))
    return plans


def _odd(chance, is_leaf):
    return chance.sample(ODD_EXTENSIONS, chance.choice([0, 1]))


def _about_names(chance, is_leaf):
    found = []
    if chance.random() < (0.9 if is_leaf else 0.2):
        found.append(names(*chance.sample(NAMES, chance.randint(1, 2))))
    if not is_leaf and chance.random() < 0.7:
        subtrees, cut = chance.sample(SUBTREES, 2), chance.randint(0, 2)
        found.append(x509.NameConstraints(subtrees[:cut] or None, subtrees[cut:] or None))
    return found


def _about_policies(chance, is_leaf):
    def count():
        return chance.choice([0, 0, 1, 2])

    pair = chance.choice([(ONE, TWO), (ONE, TWO), (TWO, ONE), (TWO, ONE), (ANY, ONE)])
    options = (
        (0.9, policies(*chance.sample([ANY, ONE, TWO], chance.randint(1, 2)))),
        (0.6, x509.PolicyConstraints(count(), chance.choice([None, count()]))),
        (0.3, x509.InhibitAnyPolicy(count())),
        (0.4, mappings(pair)),
    )
    return [extension for odds, extension in options if chance.random() < odds]


def _subject(position, length):
    return Identity(*([HOLDER, ("a",)] if position == length else [f"ca-{position}"])).subject()


def issue(root, plans):
    """The chain as a client sends it, leaf first."""
    chain, now = [root], datetime.now(UTC)
    for position, plan in enumerate(plans, 1):
        issuer, key = chain[0], KEYS[plan.key]()
        subject = plan.subject or _subject(position, len(plans))
        days = (now - timedelta(1), now + timedelta(1))
        builder = x509.CertificateBuilder(
            issuer.certificate.subject, subject, key.public_key(), 7, *days
        )
        extensions = {}
        if position < len(plans):
            extensions[ExtensionOID.BASIC_CONSTRAINTS] = (x509.BasicConstraints(True, None), True)
        extensions |= {e.oid: (e, e in plan.critical) for e in (*plan.critical, *plan.plain)}
        for extension in extensions.values():
            builder = builder.add_extension(*extension)
        digest, rsa_padding = SIGNINGS[plan.signing]
        if isinstance(issuer.key, ed25519.Ed25519PrivateKey | ed448.Ed448PrivateKey):
            digest = None
        certificate = builder.sign(issuer.key, digest, rsa_padding=rsa_padding)
        if plan.edit:
            certificate = _edited(certificate, issuer.key, *plan.edit)
        chain.insert(0, KeyPair(certificate, key))
    return chain[:-1]


def _edited(certificate, key, old, new):
    signed = certificate.tbs_certificate_bytes.replace(old, new, 1)
    algorithm = _sequence(asn1.encode_der(certificate.signature_algorithm_oid))
    signature = asn1.BitString(key.sign(signed, ec.ECDSA(hashes.SHA256())), 0)
    whole = _sequence(signed + algorithm + asn1.encode_der(signature))
    return x509.load_der_x509_certificate(whole)


def write(directory, chain):
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    key = chain[0].key.private_bytes(*form, serialization.NoEncryption())
    (path := directory / "chain.pem").write_bytes(
        b"".join([*(e.certificate_pem for e in chain), key])
    )
    return path
