"""PodCertificateRequests: a kubelet asks for a pod's certificate, and a signer answers once."""

import base64
import time
from collections.abc import Iterator
from typing import Any

from kubestage.api import pem
from kubestage.api.fielderrors import UNSHOWN, FieldError
from kubestage.api.objects import Object
from kubestage_registry import rules as r
from kubestage_registry.kinds.certificates.requests import signer_name
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import keep_all_but_status, kind
from kubestage_registry.rules.tables import NAME, column, epoch, value_at
from kubestage_registry.strategy import Table, Update

_HOUR, _DAY = 3600, 86400
_MARGIN, _CLOCK_SKEW = 600, 300
_ANSWERS = ("Issued", "Denied", "Failed")


def _public_key(spec: Object) -> tuple[Any, tuple[Any, ...]] | None:
    """The key, if it is of an allowed type, and how its signatures are verified."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa

    try:
        key = serialization.load_der_public_key(base64.b64decode(spec["pkixPublicKey"] or ""))
    except (ValueError, UnsupportedAlgorithm):
        return None
    if isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name.startswith("secp"):
        return (key, (ec.ECDSA(hashes.SHA256()),)) if key.key_size >= 256 else None
    if isinstance(key, rsa.RSAPublicKey) and key.key_size in (3072, 4096):
        scheme = padding.PSS(padding.MGF1(hashes.SHA256()), padding.PSS.AUTO)
        return key, (scheme, hashes.SHA256())
    return (key, ()) if isinstance(key, ed25519.Ed25519PublicKey) else None


def _possession_errors(spec: Object) -> r.Errors:
    from cryptography.exceptions import InvalidSignature

    if (found := _public_key(spec)) is None:
        yield FieldError.invalid("pkixPublicKey", "", "must be an Ed25519, ECDSA or large RSA key")
        return
    key, scheme = found
    try:
        proof = base64.b64decode(spec["proofOfPossession"] or "")
        key.verify(proof, spec["podUID"].encode(), *scheme)
    except InvalidSignature:
        yield FieldError.invalid("proofOfPossession", "", "must be the key's signature of `podUID`")


def _lifetime_errors(spec: Object) -> r.Errors:
    domain = spec["signerName"].partition("/")[0]
    longest = _DAY if f".{domain}".endswith(".kubernetes.io") else 91 * _DAY
    yield from r.fields(maxExpirationSeconds=r.between(_HOUR, longest))(spec)


_uid = r.all_of(r.must(bool, "must not be empty"), r.max_bytes(128))
_SPEC = r.fields(
    _possession_errors,
    _lifetime_errors,
    signerName=signer_name,
    **dict.fromkeys(("podName", "serviceAccountName", "nodeName"), r.dns_subdomain),
    **dict.fromkeys(("podUID", "serviceAccountUID", "nodeUID"), _uid),
)


def _state(request: Object) -> str:
    types = [each["type"] for each in request["status"].get("conditions", ())]
    return next((each for each in types if each in _ANSWERS), "Pending")


def _issue_problems(request: Object) -> Iterator[tuple[str, str]]:
    status, key = request["status"], _public_key(request["spec"])
    blocks = pem.blocks(status.get("certificateChain", "").encode())
    chain = [pem.certificate_in(each) if each.type == "CERTIFICATE" else None for each in blocks]
    leaf = chain[0] if chain and all(chain) else None
    if leaf is None or key is None or leaf.public_key() != key[0]:
        yield "certificateChain", "must be certificates in PEM, the first for the requested key"
        return
    start, end = leaf.not_valid_before_utc.timestamp(), leaf.not_valid_after_utc.timestamp()
    if epoch(status["notBefore"]) != start or abs(start - time.time()) > _CLOCK_SKEW:
        yield "notBefore", "must be the certificate's, and within five minutes of now"
    elif epoch(status["notAfter"]) != end:
        yield "notAfter", "must be the certificate's"
    elif not _HOUR <= end - start <= request["spec"]["maxExpirationSeconds"]:
        yield "certificateChain", "must last from an hour to `maxExpirationSeconds`"
    elif not start + _MARGIN <= epoch(status["beginRefreshAt"]) <= end - _MARGIN:
        yield "beginRefreshAt", "must be at least ten minutes inside the certificate's life"


def _answer_errors(conditions: list[Object]) -> r.Errors:
    yield from r.under("status.conditions", r.conditions(conditions))
    rule = r.fields(type=r.one_of(*_ANSWERS), status=r.one_of("True"))
    for index, condition in enumerate(conditions):
        path = f"status.conditions.[{index}]"  # as the reference spells it
        yield from r.under(path, rule(condition))
        if index and condition["type"] in _ANSWERS:
            why = "there may be only one answer"
            yield FieldError.invalid(f"{path}.type", condition["type"], why)


_dated = r.fields(notBefore=r.required(), notAfter=r.required(), beginRefreshAt=r.required())


def _status_errors(new: Object, old: Object) -> list[FieldError]:
    status = new["status"]
    if errors := list(_answer_errors(status.get("conditions", []))):
        return errors
    if _state(old) != "Pending":
        why = "immutable after PodCertificateRequest is issued, denied, or failed"
        return [FieldError.invalid("status", UNSHOWN, why)] * (new["status"] != old["status"])
    if _state(new) != "Issued":
        only_conditions = r.must(lambda each: each.keys() <= {"conditions"}, "nothing is issued")
        return r.under("status", only_conditions(status))
    return r.under("status", _dated(status)) or [
        FieldError.invalid(f"status.{key}", "", why) for key, why in _issue_problems(new)
    ]


POD_REQUEST = kind(
    r.fields(spec=_SPEC),
    update=Update(validate=r.immutable("spec")),
    subresources={"status": Update(keep_all_but_status, _status_errors)},
    defaults=defaults(spec=defaults(maxExpirationSeconds=_DAY)),
    rechecks_prefix=False,
    unconditional_update=False,
    fields={
        f"spec.{key}": value_at(f"spec.{key}") for key in ("signerName", "podName", "nodeName")
    },
    table=Table.of(
        NAME,
        column("PodName", "The pod that it is for.", "spec.podName"),
        column("ServiceAccountName", "That pod's account.", "spec.serviceAccountName"),
        column("NodeName", "That pod's node.", "spec.nodeName"),
        column("SignerName", "Who is asked to sign.", "spec.signerName"),
        column("State", "How far it has come.", _state),
    ),
)
