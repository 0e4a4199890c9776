"""Self-contained kubeconfig files."""

import base64

import yaml

from kubestage.pki.authority import KeyPair


def kubeconfig(
    server: str,
    authority_pem: bytes,
    credential: KeyPair | tuple[str, str] | str,
    *,
    server_name: str = "",
) -> bytes:
    """A kubeconfig for one user, who has a certificate, the paths of one, or a bearer token."""
    cluster = {"server": server, "certificate-authority-data": _base64(authority_pem)}
    if server_name:
        cluster["tls-server-name"] = server_name
    if isinstance(credential, str):
        user = {"token": credential}
    elif isinstance(credential, tuple):
        user = {"client-certificate": credential[0], "client-key": credential[1]}
    else:
        user = {
            "client-certificate-data": _base64(credential.certificate_pem),
            "client-key-data": _base64(credential.key_pem),
        }
    name = "kubestage"
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    }
    return yaml.safe_dump(document, sort_keys=False).encode()


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
