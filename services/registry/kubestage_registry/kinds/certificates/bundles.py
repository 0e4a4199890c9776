"""ClusterTrustBundles."""

from kubestage.api import pem
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry import rules as r
from kubestage_registry.kinds.certificates.requests import signer_name
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.tables import NAME, NONE, column, value_at
from kubestage_registry.strategy import Table


def _is_authority(block: pem.Block) -> bool:
    from cryptography import x509

    certificate = (
        block.type == "CERTIFICATE" and not block.has_headers and pem.certificate_in(block)
    )
    if not certificate:
        return False
    try:
        return certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    except (ValueError, x509.ExtensionNotFound, x509.DuplicateExtension):
        return False


def _anchor_errors(text: str) -> r.Errors:
    blocks = pem.blocks(text.encode())
    if not blocks or not all(map(_is_authority, blocks)):
        yield FieldError.invalid("", "<value omitted>", "must be CA certificates in PEM")
    elif len(set(blocks)) < len(blocks):
        yield FieldError.invalid("", "<value omitted>", "may not hold a certificate twice")


def _name_errors(bundle: Object) -> r.Errors:
    """A signer's bundle is named after it, so that signers cannot take each other's names."""
    signer = bundle["spec"].get("signerName")
    prefix = f"{signer.replace('/', ':')}:" if signer else ""
    for key in ("name", "generateName"):
        if not (name := bundle["metadata"].get(key)):
            continue
        if not name.startswith(prefix):
            yield FieldError.invalid(f"metadata.{key}", name, f"must start with {prefix}")
        else:
            rest = name.removeprefix(prefix) + ("a" if key == "generateName" else "")
            yield from r.under(f"metadata.{key}", r.dns_subdomain(rest))


TRUST_BUNDLE = kind(
    r.fields(
        _name_errors,
        spec=r.fields(
            signerName=r.optional(signer_name),
            trustBundle=r.first_of(r.max_bytes(1024 * 1024), _anchor_errors),
        ),
    ),
    r.immutable("spec.signerName"),
    name=lambda _: [],
    unconditional_update=False,
    fields={"spec.signerName": value_at("spec.signerName")},
    table=Table.of(NAME, column("SignerName", "Its signer.", value_at("spec.signerName", NONE))),
)
