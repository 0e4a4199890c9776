"""Replaces an authority, or the service-account key, in three steps.

Every holder must have one step's files before the next is taken. Then nobody ever shows what
another does not yet trust, or no longer does. A step that was interrupted can be taken again.
"""

from datetime import UTC, datetime

from cryptography import x509

from kubestage.pki.authority import (
    Authority,
    PkiError,
    load_key,
    new_signing_key,
    pair_files,
    private_pem,
    public_pem,
)
from kubestage.pki.directory import SERVICE_ACCOUNT, ClusterPki, authority_name
from kubestage.pki.files import replace_file


class Rotation:
    """It changes the originals. `ClusterPki.ensure` then brings the holders' files up to date."""

    def __init__(self, pki: ClusterPki, name: str) -> None:
        self._pki = pki
        self._name = name
        self._is_authority = name != SERVICE_ACCOUNT
        self._key = pki.service_account_key
        if self._is_authority:
            self._key = pair_files(pki.authority_stem(name))[1]
        self._new_key = pki.authority_stem(f"{name}.new.key")
        self._old = pki.authority_stem(f"{name}.old")
        """The certificate or public key that is on its way out."""

    @property
    def next_step(self) -> str | None:
        if self._new_key.exists():
            return "use-new"
        return "drop-old" if self._old.exists() else None

    def _require(self, *steps: str | None) -> None:
        if self.next_step not in steps:
            due = self.next_step or "trust-new"
            raise PkiError(f"the next step for {self._name} is {due}; nothing was changed")

    def trust_new(self) -> None:
        self._require(None, "use-new")
        if self.next_step:
            return
        if self._is_authority:
            stamp = datetime.now(UTC).strftime("%Y%m%d%H%M%S%f")
            new = Authority.create(f"{authority_name(self._name)}-{stamp}")
            self._pki.trust(self._name, [*self._pki.trusted(self._name), new.certificate])
        key = new.key if self._is_authority else new_signing_key()
        replace_file(self._new_key, private_pem(key), private=True, durable=True)

    def use_new(self) -> None:
        self._require("use-new", "drop-old")
        if not self._new_key.exists():
            return
        if not self._old.exists():
            old = public_pem(load_key(self._key))
            if self._is_authority:
                old = self._pki.authority(self._name).certificate_pem
            replace_file(self._old, old, durable=True)
        replace_file(self._key, self._new_key.read_bytes(), private=True, durable=True)
        self._new_key.unlink()

    def drop_old(self) -> None:
        self._require("drop-old")
        if self._is_authority:
            old = x509.load_pem_x509_certificate(self._old.read_bytes())
            self._pki.trust(self._name, [c for c in self._pki.trusted(self._name) if c != old])
        self._old.unlink()
