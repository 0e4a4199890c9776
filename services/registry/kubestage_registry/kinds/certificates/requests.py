"""CertificateSigningRequests. Only `approval` decides one, and only `status` issues it."""

import base64

from kubestage.api import pem
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, timestamp
from kubestage_registry import rules as r
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.tables import AGE, NAME, NONE, column, human_duration, value_at
from kubestage_registry.strategy import Create, Table, Update, Write, keep_spec

_DECISIONS = ("Approved", "Denied")
_FINAL = (*_DECISIONS, "Failed")
_USAGES = (
    *("signing", "digital signature", "content commitment", "key encipherment", "key agreement"),
    *("data encipherment", "cert sign", "crl sign", "encipher only", "decipher only", "any"),
    *("server auth", "client auth", "code signing", "email protection", "s/mime", "timestamping"),
    *("ipsec end system", "ipsec tunnel", "ipsec user", "ocsp signing"),
    *("microsoft sgc", "netscape sgc"),
)
_LONGEST_SIGNER = 571


def _signer_errors(name: str) -> r.Errors:
    if name.count("/") != 1:
        yield FieldError.invalid("", name, "must be a domain and a path: 'example.com/signer-name'")
        return
    domain, path = name.split("/")
    if len(domain) > 253 or len(name) > _LONGEST_SIGNER:
        yield FieldError.too_long("", 253 if len(domain) > 253 else _LONGEST_SIGNER)
    if "." not in domain:
        yield FieldError.invalid("", domain, "must be a domain with at least two segments")
    yield from r.each(r.dns_label, indexed=False)(domain.split("."))
    yield from r.each(r.dns_subdomain, indexed=False)(path.split("."))


signer_name = r.required(_signer_errors)


def _is_signed_request(encoded: str) -> bool:
    from kubestage.api.subjects import is_signed_request

    return is_signed_request(encoded)


def _is_chain(encoded: str) -> bool:
    blocks = pem.blocks(base64.b64decode(encoded))
    return bool(blocks) and all(
        block.type == "CERTIFICATE" and not block.has_headers and pem.certificate_in(block)
        for block in blocks
    )


_REQUEST = r.fields(
    spec=r.fields(
        request=r.always("", r.must(_is_signed_request, "must be a signed PKCS#10 request in PEM")),
        usages=r.required(r.each(r.one_of(*_USAGES)), r.unique()),
        signerName=r.required(
            _signer_errors,
            r.must(lambda name: name != "kubernetes.io/legacy-unknown", "is no longer allowed"),
        ),
        expirationSeconds=r.at_least(600),
    )
)


def _record_requester(request: Object, write: Write) -> None:
    user = write.user
    extra = {key: list(each.values) for key, each in user.extra.items()}
    request["spec"] |= {"username": user.name, "uid": user.uid}
    request["spec"] |= {"groups": list(user.groups), "extra": extra}


def _conditions(request: Object, *types: str) -> list[Object]:
    found = request["status"].get("conditions", ())
    return [each for each in found if not types or each["type"] in types]


def _date_conditions(new: Object, old: Object) -> None:
    now = timestamp()
    since = {(c["type"], c["status"]): c.get("lastTransitionTime") for c in _conditions(old)}
    for each in _conditions(new):
        each["lastUpdateTime"] = each.get("lastUpdateTime") or now
        earlier = since.get((each["type"], each["status"]))
        each["lastTransitionTime"] = each.get("lastTransitionTime") or earlier or now


def _prepare_status(new: Object, old: Object, write: Write) -> None:
    keep_spec(new, old, write)
    for decision in _DECISIONS:
        given, stored = _conditions(new, decision), _conditions(old, decision)
        for each, earlier in zip(given, stored if len(given) == len(stored) else (), strict=False):
            each.clear()
            each.update(earlier)
    _date_conditions(new, old)


def _prepare_approval(new: Object, old: Object, write: Write) -> None:
    keep_spec(new, old, write)
    _date_conditions(new, old)
    new["status"] = old["status"] | {"conditions": _conditions(new)}


_condition = r.fields(
    r.when(
        lambda each: each["type"] in _FINAL,
        r.fields(status=r.required(r.one_of("True"))),
        r.fields(status=r.required(r.one_of("False", "True", "Unknown"))),
    ),
    type=r.required(),
)


def _approval_errors(new: Object, old: Object) -> r.Errors:
    conditions, seen = _conditions(new), set()
    yield from r.under(
        "status.conditions", r.all_of(r.each(_condition), r.unique("type"))(conditions)
    )
    for index, each in enumerate(conditions):
        seen.add(each["type"])
        if each["type"] in _DECISIONS and seen.issuperset(_DECISIONS):
            why = "Approved and Denied conditions are mutually exclusive"
            yield FieldError.invalid(f"status.conditions[{index}].type", each["type"], why)
    for type_ in _FINAL:
        if len(_conditions(new, type_)) < len(_conditions(old, type_)):
            why = f'updates may not remove a condition of type "{type_}"'
            yield FieldError.forbidden("status.conditions", why)


def _status_errors(new: Object, old: Object) -> r.Errors:
    yield from _approval_errors(new, old)
    for type_ in _DECISIONS:
        if len(_conditions(new, type_)) > len(_conditions(old, type_)):
            why = f'updates may not add a condition of type "{type_}"'
            yield FieldError.forbidden("status.conditions", why)
    certificate, issued = new["status"].get("certificate"), old["status"].get("certificate")
    if certificate != issued and issued:
        why = "updates may not modify existing certificate content"
        yield FieldError.forbidden("status.certificate", why)
    if certificate != issued and certificate and not _is_chain(certificate):
        why = "must be one or more CERTIFICATE blocks of PEM, with no headers"
        yield FieldError.invalid("status.certificate", "<certificate data>", why)


def _state(request: Object) -> str:
    decided = [type_ for type_ in _DECISIONS[::-1] if _conditions(request, type_)]
    failed = ",Failed" if _conditions(request, "Failed") else ""
    issued = ",Issued" if request["status"].get("certificate") else ""
    return f"{decided[0] if decided else 'Pending'}{failed}{issued}"


def _duration(request: Object) -> str:
    seconds = request["spec"].get("expirationSeconds")
    return NONE if seconds is None else human_duration(seconds)


SIGNING_REQUEST = kind(
    name=lambda _: [],
    create=Create(_record_requester, _REQUEST),
    update=Update(keep_spec, reset_fields=(("spec",), ("status",))),
    subresources={
        "status": Update(
            _prepare_status, _status_errors, reset_fields=(("spec",), ("status", "conditions"))
        ),
        "approval": Update(
            _prepare_approval, _approval_errors, reset_fields=(("spec",), ("status", "certificate"))
        ),
    },
    fields={"spec.signerName": value_at("spec.signerName")},
    table=Table.of(
        NAME,
        AGE,
        column("SignerName", "Who is asked to sign.", "spec.signerName"),
        column("Requestor", "Who asks.", "spec.username"),
        column("RequestedDuration", "How long the certificate should last.", _duration),
        column("Condition", "How far it has come.", _state),
    ),
)
