"""Every key of a cluster, in one folder per holder, so that each is given only its own."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509

from kubestage import STAGES
from kubestage.pki.authority import (
    CERTIFICATE_LIFETIME,
    Authority,
    Identity,
    KeyPair,
    PkiError,
    bundle_pem,
    canonical_host,
    certificate_hosts,
    load_certificates,
    load_key,
    new_signing_key,
    pair_files,
    private_pem,
    public_pem,
)
from kubestage.pki.files import replace_file

log = logging.getLogger(__name__)

CONTROLLERS = ("kube-controller-manager", "kube-scheduler")
SERVICE_ACCOUNT = "service-account"
FRONT_PROXY_USER = "front-proxy-client"
SERVING_HOSTS = (
    "localhost",
    "127.0.0.1",
    "::1",
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    "kubernetes.default.svc.cluster.local",
)
_MASTERS = ("system:masters",)


@dataclass(frozen=True)
class Grant:
    """A certificate: where it is kept, which authority signs it, and whom it names."""

    stem: str
    authority: str
    identity: Identity


@dataclass(frozen=True)
class ClusterPki:
    """The `stage` authority signs for stages, `cluster` for users and the serving certificate."""

    root: Path

    def ensure(
        self,
        hosts: Sequence[str] = (),
        *,
        extra: Sequence[Grant] = (),
        lifetime: timedelta = CERTIFICATE_LIFETIME,
        renew: bool = False,
        new_keys: bool = False,
    ) -> list[str]:
        """Make what is missing and renew what is due (all, with `renew`). Names what it issued.

        With `new_keys`, every certificate is issued again for a new private key.
        """
        issued = [
            grant.stem
            for grant in (*_grants(hosts), *extra)
            if self._ensure_certificate(grant, lifetime, renew, new_keys)
        ]
        self._ensure_service_account_key()
        for stage in STAGES:
            self.share("stage", f"{stage}/ca.crt")
            self.share("cluster", f"{stage}/cluster-ca.crt")
            self.share("front-proxy", f"{stage}/front-proxy-ca.crt")
        self.share("cluster", "admin/cluster-ca.crt")
        return issued

    def authority_stem(self, name: str) -> Path:
        """Its `.crt` holds all that is trusted under this name, and its `.key` picks the signer."""
        return self.root / "authorities" / name

    def trusted(self, name: str) -> list[x509.Certificate]:
        self.authority(name)
        return load_certificates(pair_files(self.authority_stem(name))[0])

    def trust(self, name: str, certificates: Sequence[x509.Certificate]) -> None:
        path = pair_files(self.authority_stem(name))[0]
        replace_file(path, bundle_pem(certificates), durable=True)

    def authority(self, name: str) -> Authority:
        """`stage`, `cluster`, `front-proxy` or any other, made on first use."""
        stem = self.authority_stem(name)
        if not pair_files(stem)[0].exists():
            Authority.create(authority_name(name)).write(stem)
        authority = Authority.load(stem)
        if not authority.is_valid_now:
            certificate = authority.certificate
            if not _is_our_own(certificate, name):
                start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
                raise PkiError(
                    f"{pair_files(stem)[0]} is valid from {start} to {end}, and the clock says "
                    f"{datetime.now(UTC).replace(microsecond=0)}: set the clock, or replace it"
                )
            authority = authority.redated()
            others = [c for c in load_certificates(pair_files(stem)[0]) if c != certificate]
            self.trust(name, [authority.certificate, *others])
        return authority

    def pair(self, stem: str) -> KeyPair:
        return KeyPair.load(self.root / stem)

    def share(self, authority: str, path: str) -> None:
        """Copy an authority's certificates, without its key, into a holder's folder."""
        trusted, copy = self.trusted(authority), self.root / path
        with suppress(PkiError):
            for each in load_certificates(copy):
                if each not in trusted and not _is_our_own(each, authority):
                    log.warning(
                        "%s no longer trusts %r. It is a copy of %s.crt: add authorities there",
                        *(copy, each.subject.rfc4514_string(), self.authority_stem(authority)),
                    )
        replace_file(copy, bundle_pem(trusted))

    def signer_file(self) -> Path:
        """The certificate of `cluster`'s key alone: kube-controller-manager refuses a bundle."""
        path = self.root / CONTROLLERS[0] / "signer.crt"
        replace_file(path, self.authority("cluster").certificate_pem)
        return path

    def stage_dir(self, stage: str) -> Path:
        return self.root / stage

    @property
    def cluster_ca(self) -> Path:
        return self.root / "authorities/cluster.crt"

    @property
    def service_account_key(self) -> Path:
        return self.root / "authn/service-account.key"

    def flags(self) -> dict[str, str]:
        """The kube-apiserver flags that put these keys to use."""
        files = {
            "tls-cert-file": "gateway/serving.crt",
            "tls-private-key-file": "gateway/serving.key",
            "client-ca-file": "authn/cluster-ca.crt",
            "requestheader-client-ca-file": "authn/front-proxy-ca.crt",
            "service-account-key-file": "authn/service-account.pub",
            "service-account-signing-key-file": "authn/service-account.key",
            "proxy-client-cert-file": "aggregator-proxy/front-proxy.crt",
            "proxy-client-key-file": "aggregator-proxy/front-proxy.key",
            "kubelet-client-certificate": "aggregator-proxy/kubelet-client.crt",
            "kubelet-client-key": "aggregator-proxy/kubelet-client.key",
        }
        return {name: str(self.root / path) for name, path in files.items()} | {
            "requestheader-allowed-names": FRONT_PROXY_USER,
            "requestheader-username-headers": "X-Remote-User",
            "requestheader-group-headers": "X-Remote-Group",
            "requestheader-extra-headers-prefix": "X-Remote-Extra-",
            "service-account-issuer": "https://kubernetes.default.svc",
        }

    def _ensure_certificate(
        self, grant: Grant, lifetime: timedelta, renew: bool, new_key: bool
    ) -> bool:
        authority, identity = self.authority(grant.authority), grant.identity
        stem = self.root / grant.stem
        key = None
        if (path := pair_files(stem)[0]).exists():
            hosts = certificate_hosts(load_certificates(path)[0])
            identity = replace(identity, hosts=tuple(dict.fromkeys(hosts + identity.hosts)))
            if not new_key:
                old = KeyPair.load(stem)
                covered = set(identity.hosts) == set(hosts)
                if covered and authority.signed(old) and not (renew or old.due_for_renewal):
                    return False
                # With the same key only one file changes, so no reader sees half of a renewal.
                key = old.key
        authority.issue(identity, lifetime=lifetime, key=key).write(stem)
        return True

    def _ensure_service_account_key(self) -> None:
        path = self.service_account_key
        if not path.exists():
            replace_file(path, private_pem(new_signing_key()), private=True, durable=True)
        keys = [public_pem(load_key(path))]
        # These two are there during a rotation.
        if (coming := self.authority_stem(f"{SERVICE_ACCOUNT}.new.key")).exists():
            keys.append(public_pem(load_key(coming)))
        if (going := self.authority_stem(f"{SERVICE_ACCOUNT}.old")).exists():
            keys.append(going.read_bytes())
        replace_file(path.with_suffix(".pub"), b"".join(dict.fromkeys(keys)))


def authority_name(name: str) -> str:
    return f"kubestage-{name}-ca"


def _is_our_own(certificate: x509.Certificate, name: str) -> bool:
    is_root = certificate.subject == certificate.issuer
    return is_root and certificate.subject.rfc4514_string().startswith(f"CN={authority_name(name)}")


def _grants(hosts: Sequence[str]) -> Iterator[Grant]:
    for stage in STAGES:
        name = f"{stage}.kubestage.internal"
        yield Grant(f"{stage}/tls", "stage", Identity(name, hosts=(name,)))
    serving = Identity(
        "kubestage", hosts=(*SERVING_HOSTS, *map(canonical_host, hosts)), client=False
    )
    yield Grant("gateway/serving", "cluster", serving)
    yield Grant("aggregator-proxy/front-proxy", "front-proxy", Identity(FRONT_PROXY_USER))
    kubelet_client = Identity("kube-apiserver-kubelet-client", _MASTERS)
    yield Grant("aggregator-proxy/kubelet-client", "cluster", kubelet_client)
    yield Grant("admin/client", "cluster", Identity("kubernetes-admin", _MASTERS))
    for program in CONTROLLERS:
        yield Grant(f"{program}/client", "cluster", Identity(f"system:{program}"))
