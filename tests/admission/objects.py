"""Objects and steps that several groups of cases use."""

import base64
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from kubestage.pki.authority import Identity
from tests.harness import NS, Create, Patch, config_map, manifest

DRY = {"params": {"dryRun": "All"}}
ACCOUNT = Create(manifest("v1", "ServiceAccount", "default"), setup=True)
NAMESPACE = manifest("v1", "Namespace", NS)
RBAC = "rbac.authorization.k8s.io"


def container(name="app", **fields):
    return {"name": name, "image": "app:1", **fields}


def pod(name="a", *containers, metadata=None, **spec):
    spec = {"containers": list(containers) or [container()], **spec}
    return manifest("v1", "Pod", name, metadata=metadata, spec=spec)


def sized(name="a", requests=None, limits=None, **spec):
    return pod(name, container(resources={"requests": requests, "limits": limits}), **spec)


def claim(name="a", size="1Gi", **spec):
    spec |= {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return manifest("v1", "PersistentVolumeClaim", name, spec=spec)


def service(name="a", **spec):
    return manifest("v1", "Service", name, spec={"ports": [{"port": 80}], **spec})


def refused(reply):
    return reply.code >= 400


def accepted(reply):
    return reply.code < 400


def settle(obj, until, **options):
    """Waits for the reference's caches, which learn of a change a moment after it is made."""
    return Create(obj, **DRY, until=until, only=lambda _: None, **options)


def mark_namespace(**metadata):
    return Patch(NAMESPACE, {"metadata": metadata}, only=lambda _: None)


def grant(user, verbs, resources, groups=("*",), name="", **rule):
    name = f"{NS}-{name or user}"
    rules = [{"apiGroups": list(groups), "verbs": verbs, "resources": resources, **rule}]
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "User", "name": user}],
    }
    return [
        Create(manifest(f"{RBAC}/v1", "ClusterRole", name, rules=rules), setup=True),
        Create(manifest(f"{RBAC}/v1", "ClusterRoleBinding", name, **binding), setup=True),
    ]


def owned(name, **owner):
    reference = {"apiVersion": "v1", "kind": "Secret", "name": "owner", "uid": "1", **owner}
    return config_map(name, metadata={"ownerReferences": [reference]})


@cache
def _signing_request(subject):
    builder = x509.CertificateSigningRequestBuilder().subject_name(subject.subject())
    request = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    return base64.b64encode(request.public_bytes(serialization.Encoding.PEM)).decode()


def csr(signer, name="someone", *groups):
    request = _signing_request(Identity(name, groups))
    spec = {"signerName": signer, "request": request, "usages": ["client auth"]}
    return manifest("certificates.k8s.io/v1", "CertificateSigningRequest", NS, spec=spec)
