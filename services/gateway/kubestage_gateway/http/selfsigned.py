"""The serving certificate of a gateway that was given only `--cert-dir`."""

import ipaddress
from pathlib import Path

from kubestage.flags import FlagError, Settings
from kubestage.pki import Authority, Identity, KeyPair, PkiError
from kubestage.pki.authority import pair_files
from kubestage.pki.directory import SERVING_HOSTS
from kubestage.pki.files import replace_file
from kubestage_gateway.address import advertised_address
from kubestage_gateway.flags import serving


def _hosts(settings: Settings) -> tuple[str, ...]:
    service = ipaddress.ip_network(settings[serving.SERVICE_RANGE][0], strict=False)[1]
    bound = {settings[serving.BIND_ADDRESS]} - {"", "0.0.0.0", "::"}
    return (*SERVING_HOSTS, str(advertised_address(settings)), str(service), *bound)


def self_signed(settings: Settings) -> tuple[str, str]:
    """The files that kube-apiserver would use. As there, clients trust the certificate's file."""
    stem = Path(settings[serving.CERT_DIR]) / "apiserver"
    certificate, key = pair_files(stem)
    try:
        if not (certificate.exists() or key.exists()):
            authority = Authority.create("kubestage-self-signed")
            pair: KeyPair = authority.issue(Identity("kubestage", (), _hosts(settings), False))
            replace_file(key, pair.key_pem, private=True)
            replace_file(certificate, pair.certificate_pem + authority.certificate_pem)
    except OSError as error:
        raise FlagError(f"--cert-dir: cannot write {error.filename}: {error.strerror}") from None
    except (PkiError, ValueError, IndexError) as error:
        raise FlagError(f"--cert-dir: cannot make a certificate: {error}") from None
    return str(certificate), str(key)
