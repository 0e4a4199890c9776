"""Every key of a cluster, in one folder per holder, so that each is given only its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from kubestage import STAGES
from kubestage.pki.authority import (
    CERTIFICATE_LIFETIME,
    Authority,
    Identity,
    KeyPair,
    PkiError,
    canonical_host,
    load_key,
    pair_files,
    private_pem,
)
from kubestage.pki.files import replace_file

CONTROLLERS = ("kube-controller-manager", "kube-scheduler")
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
    ) -> list[str]:
        """Make what is missing and renew what is due (all, with `renew`). Names what it issued."""
        issued = [
            grant.stem
            for grant in (*_grants(hosts), *extra)
            if self._ensure_certificate(grant, lifetime, renew)
        ]
        self._ensure_service_account_key()
        for stage in STAGES:
            self.share("stage", f"{stage}/ca.crt")
            self.share("cluster", f"{stage}/cluster-ca.crt")
            self.share("front-proxy", f"{stage}/front-proxy-ca.crt")
        return issued

    def authority(self, name: str) -> Authority:
        """`stage`, `cluster`, `front-proxy` or any other, made on first use."""
        stem, own_name = self.root / "authorities" / name, f"kubestage-{name}-ca"
        if not pair_files(stem)[0].exists():
            Authority.create(own_name).write(stem)
        authority = Authority.load(stem)
        if not authority.is_valid_now:
            certificate = authority.certificate
            if not certificate.subject == certificate.issuer == Identity(own_name).subject():
                start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
                raise PkiError(
                    f"{pair_files(stem)[0]} is valid from {start} to {end}, and the clock says "
                    f"{datetime.now(UTC).replace(microsecond=0)}: set the clock, or replace it"
                )
            (authority := authority.redated()).write(stem)
        return authority

    def pair(self, stem: str) -> KeyPair:
        return KeyPair.load(self.root / stem)

    def share(self, authority: str, path: str) -> None:
        """Copy an authority's certificate, without its key, into a holder's folder."""
        replace_file(self.root / path, self.authority(authority).certificate_pem)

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

    def _ensure_certificate(self, grant: Grant, lifetime: timedelta, renew: bool) -> bool:
        authority, identity = self.authority(grant.authority), grant.identity
        stem = self.root / grant.stem
        key = None
        if pair_files(stem)[0].exists():
            old = KeyPair.load(stem)
            covered = set(identity.hosts) <= set(old.hosts)
            if covered and authority.signed(old) and not (renew or old.due_for_renewal):
                return False
            identity = replace(identity, hosts=tuple(dict.fromkeys(old.hosts + identity.hosts)))
            # With the same key only one file changes, so no reader sees half of a renewal.
            key = old.key
        authority.issue(identity, lifetime=lifetime, key=key).write(stem)
        return True

    def _ensure_service_account_key(self) -> None:
        if not self.service_account_key.exists():
            key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
            replace_file(self.service_account_key, private_pem(key), private=True, durable=True)
        public = load_key(self.service_account_key).public_key()
        replace_file(
            self.service_account_key.with_suffix(".pub"),
            public.public_bytes(
                serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
            ),
        )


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
