"""The keys of a cluster in containers, where etcd and NATS are reached over TLS too."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kubestage import STAGES
from kubestage.pki.authority import Identity, pair_files
from kubestage.pki.directory import CONTROLLERS, SERVICE_ACCOUNT, ClusterPki, Grant
from kubestage.pki.files import replace_file
from kubestage.pki.kubeconfig import kubeconfig

HOLDERS = (*STAGES, "etcd", "nats")
AUTHORITIES = ("stage", "cluster", "front-proxy", "etcd")
MANIFEST_SERVER = "https://api"
"""Where the controllers of deploy/k8s find the gateways."""
_LOCAL = ("localhost", "127.0.0.1")


def manifest_hosts(namespace: str) -> tuple[list[str], list[str], list[str]]:
    """The names that deploy/k8s gives to the gateways, to etcd and to NATS."""
    domain = f"{namespace}.svc.cluster.local"

    def members(service: str) -> list[str]:
        # etcd checks a peer's certificate against the reverse lookup of its address.
        return [*(f"{service}-{n}.{service}" for n in range(3)), f"*.{service}.{domain}"]

    api = ["api", f"api.{namespace}", f"api.{namespace}.svc", f"api.{domain}", "10.96.0.1"]
    return api, ["etcd", *members("etcd")], members("nats")


@dataclass(frozen=True)
class Deployment:
    pki: ClusterPki
    # The names by which each is reached.
    gateway_hosts: Sequence[str] = ()
    etcd_hosts: Sequence[str] = ()
    nats_hosts: Sequence[str] = ()

    def missing(self) -> list[str]:
        """What `ensure` would make anew, so that nothing that exists would trust it."""
        files = {name: pair_files(self.pki.authority_stem(name))[0] for name in AUTHORITIES}
        files[SERVICE_ACCOUNT] = self.pki.service_account_key
        return [name for name, path in files.items() if not path.exists()]

    def ensure(self, *, renew: bool = False, new_keys: bool = False) -> list[str]:
        # etcd trusts whomever its authority signs, so it has one that signs for no other stage.
        extra = [
            Grant("etcd/tls", "etcd", Identity("etcd", hosts=(*_LOCAL, *self.etcd_hosts))),
            Grant("registry/etcd-client", "etcd", Identity("kubestage-registry")),
            Grant("nats/tls", "stage", Identity("nats", hosts=(*_LOCAL, *self.nats_hosts))),
        ]
        issued = self.pki.ensure(self.gateway_hosts, extra=extra, renew=renew, new_keys=new_keys)
        self.pki.share("etcd", "etcd/ca.crt")
        self.pki.share("etcd", "registry/etcd-ca.crt")
        self.pki.share("stage", "nats/ca.crt")
        return issued

    def kubeconfig(self, holder: str, server: str) -> bytes:
        credential = self.pki.pair(f"{holder}/client")
        return kubeconfig(server, self.pki.cluster_ca.read_bytes(), credential)

    def equip_controllers(self, server: str) -> None:
        for program in CONTROLLERS:
            # By path, not inline: client-go then reads a renewed certificate without a restart.
            content = kubeconfig(
                server, self.pki.cluster_ca.read_bytes(), ("client.crt", "client.key")
            )
            replace_file(self.pki.root / program / "kubeconfig", content)
        manager = self.pki.root / CONTROLLERS[0]
        self.pki.share("cluster", f"{manager.name}/cluster-ca.crt")
        self.pki.signer_file()
        replace_file(
            manager / "cluster-ca.key", self.pki.authority("cluster").key_pem, private=True
        )
        signing_key = self.pki.service_account_key.read_bytes()
        replace_file(manager / "service-account.key", signing_key, private=True)

    def secrets(self, namespace: str) -> list[dict[str, Any]]:
        """One Secret for each holder, with the files of its folder."""
        equipped = (each for each in CONTROLLERS if (self.pki.root / each / "kubeconfig").exists())
        return [
            {
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": f"{holder}-keys", "namespace": namespace},
                "data": {
                    path.name: base64.b64encode(path.read_bytes()).decode()
                    for path in sorted((self.pki.root / holder).iterdir())
                },
            }
            for holder in (*HOLDERS, *equipped)
        ]
