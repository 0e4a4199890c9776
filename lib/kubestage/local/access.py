"""How the administrator and the controllers reach a local cluster's first gateway."""

import ipaddress
import ssl
from pathlib import Path

from cryptography import x509

from kubestage.local import LocalError
from kubestage.local.ports import LOOPBACK
from kubestage.local.processes import problem_at
from kubestage.local.settings import SERVICE_RANGE, GivenFlags
from kubestage.pki import ClusterPki, kubeconfig
from kubestage.pki.authority import bundle_pem, certificate_hosts, pair_files
from kubestage.pki.files import replace_file
from kubestage.tls import client_context


class Access:
    def __init__(self, pki: ClusterPki, flags: GivenFlags, port: int) -> None:
        self._pki = pki
        self._flags = flags
        self.port = port
        self.bind_address = flags.get("bind-address") or LOOPBACK
        self.host = LOOPBACK if self.bind_address in ("0.0.0.0", "::") else self.bind_address
        self.url = f"https://{self.address(port)}"

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    def serving_hosts(self) -> list[str]:
        named = [self._flags.get(name) for name in ("advertise-address", "external-hostname")]
        ranges = self._flags.get("service-cluster-ip-range") or SERVICE_RANGE
        try:
            service = ipaddress.ip_network(ranges.split(",")[0].strip(), strict=False)[1]
        except (ValueError, IndexError):
            raise LocalError(f"--service-cluster-ip-range: {ranges!r} is not a range") from None
        return [self.host, str(service), *filter(None, named)]

    def _beside_ours(self, flag: str, authority: str, name: str) -> Path | None:
        """Adds one of our authorities to the user's file, in a copy, which is returned."""
        if not (theirs := self._flags.get(flag)):
            return None
        bundle = self._pki.stage_dir("authn") / name
        replace_file(bundle, _read(flag, theirs) + b"\n" + bundle_pem(self._pki.trusted(authority)))
        return bundle

    def trust_administrator(self) -> Path | None:
        return self._beside_ours("client-ca-file", "cluster", "client-cas.crt")

    def trust_front_proxy(self) -> Path | None:
        """Extension servers learn from the same flag whom to believe, and that must be us too."""
        return self._beside_ours(
            "requestheader-client-ca-file", "front-proxy", "front-proxy-cas.crt"
        )

    def write_kubeconfig(self, path: Path, holder: str) -> None:
        authority, server_name = self._pki.cluster_ca.read_bytes(), ""
        if theirs := self._flags.get("tls-cert-file"):
            authority = _read("tls-cert-file", theirs)
            hosts = certificate_hosts(x509.load_pem_x509_certificates(authority)[0])
            if hosts and self.host not in hosts:
                server_name = hosts[0].replace("*", "kubernetes")
        credential = self._pki.pair(f"{holder}/client")
        content = kubeconfig(self.url, authority, credential, server_name=server_name)
        replace_file(path, content, private=True)

    def answers(self, path: str) -> bool:
        return self.problem(path) is None

    def problem(self, path: str) -> str | None:
        return problem_at(self.url + path, self._administrator())

    def _administrator(self) -> ssl.SSLContext:
        return client_context(None, pair_files(self._pki.root / "admin/client"), verify=False)


def _read(flag: str, path: str) -> bytes:
    try:
        content = Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf")
        x509.load_pem_x509_certificates(content)
    except OSError as error:
        raise LocalError(f"--{flag}: cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise LocalError(f"--{flag}: {path} holds no PEM certificate") from error
    return content
