"""Certificate authorities, certificates, and the directory of keys that a cluster needs."""

from kubestage.pki.authority import Authority, Identity, KeyPair, PkiError
from kubestage.pki.directory import ClusterPki
from kubestage.pki.kubeconfig import kubeconfig

__all__ = ["Authority", "ClusterPki", "Identity", "KeyPair", "PkiError", "kubeconfig"]
