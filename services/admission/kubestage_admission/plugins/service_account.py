"""Gives each pod a service account that exists, with its token and its pull secrets."""

import random

from kubestage.api import pods
from kubestage.api.booleans import parse_bool
from kubestage.api.names import LONGEST_LABEL
from kubestage.api.objects import Object, dig
from kubestage.explain import assumed
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import Plugin, mutates, validates
from kubestage_admission.request import CREATE, UPDATE, AdmissionRequest

_VOLUME_PREFIX = "kube-api-access-"
_MOUNT_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
_ENFORCE = "kubernetes.io/enforce-mountable-secrets"
_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


class ServiceAccount(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._accounts = cluster.mirror("", "serviceaccounts")

    @mutates("pods", CREATE)
    async def equip(self, request: AdmissionRequest) -> None:
        spec = request.object["spec"]
        # A kubelet made a mirror pod from its own file, and would not recognise a changed one.
        if pods.is_mirror(request.object):
            return _check_mirror(request, spec)
        if not spec.get("serviceAccountName"):
            spec["serviceAccountName"] = spec["serviceAccount"] = "default"
        account = await self._account(request, spec)
        key = "automountServiceAccountToken"
        if spec.get(key, account.get(key, True)):
            _mount_token(spec)
        if account.get("imagePullSecrets") and not spec.get("imagePullSecrets"):
            spec["imagePullSecrets"] = [dict(each) for each in account["imagePullSecrets"]]
        return _limit_secrets(request, spec, account)

    @validates("pods", CREATE)
    @validates("pods/ephemeralcontainers", UPDATE)
    async def check(self, request: AdmissionRequest) -> None:
        spec = request.object["spec"]
        if pods.is_mirror(request.object) and not request.subresource:
            return _check_mirror(request, spec)
        if not spec.get("serviceAccountName"):
            raise request.forbid(f"no service account specified for pod {request.namespace}")
        checked = {"ephemeralContainers": spec.get("ephemeralContainers")}
        account = await self._account(request, spec)
        return _limit_secrets(request, checked if request.subresource else spec, account)

    async def _account(self, request: AdmissionRequest, spec: Object) -> Object:
        name = spec["serviceAccountName"]
        stored = await self._accounts.find(name, request.namespace)
        if (account := stored or assumed.find("ServiceAccount", name, request.namespace)) is None:
            raise request.forbid(
                f"error looking up service account {request.namespace}/{name}: "
                f'serviceaccount "{name}" not found'
            )
        return account


def _check_mirror(request: AdmissionRequest, spec: Object) -> None:
    if spec.get("serviceAccountName"):
        raise request.forbid("a mirror pod may not reference service accounts")
    if pods.uses_secrets(spec):
        raise request.forbid("a mirror pod may not reference secrets")
    if any("serviceAccountToken" in source for source in pods.projections(spec)):
        raise request.forbid("a mirror pod may not use ServiceAccountToken volume projections")


def _mount_token(spec: Object) -> None:
    names = [volume.get("name", "") for volume in spec.get("volumes") or ()]
    # Every container repeats the name, and validation has not yet refused one that is too long.
    existing = [n for n in names if n.startswith(_VOLUME_PREFIX) and len(n) <= LONGEST_LABEL]
    name = (
        existing[0] if existing else _VOLUME_PREFIX + "".join(random.choices(_SUFFIX_LETTERS, k=5))
    )
    mounted = False
    for container in pods.containers(spec, ("initContainers", "containers")):
        mounts = container.get("volumeMounts") or []
        if _MOUNT_PATH not in [mount.get("mountPath") for mount in mounts]:
            mount = {"name": name, "readOnly": True, "mountPath": _MOUNT_PATH}
            container["volumeMounts"] = [*mounts, mount]
            mounted = True
    if mounted and not existing:
        spec["volumes"] = [*(spec.get("volumes") or ()), _token_volume(name)]


def _token_volume(name: str) -> Object:
    namespace = {"apiVersion": "v1", "fieldPath": "metadata.namespace"}
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": namespace}]}},
    ]
    return {"name": name, "projected": {"sources": sources, "defaultMode": 0o644}}


def _limit_secrets(request: AdmissionRequest, spec: Object, account: Object) -> None:
    if not parse_bool(dig(account, "metadata", "annotations", _ENFORCE) or ""):
        return
    mounted = [dig(volume, "secret", "secretName") for volume in spec.get("volumes") or ()]
    for container in pods.containers(spec):
        mounted += pods.environment_sources(container, "secret")
    pulling = [each.get("name") for each in spec.get("imagePullSecrets") or ()]
    for field, used in (("secrets", mounted), ("imagePullSecrets", pulling)):
        listed = {each.get("name") for each in account.get(field) or ()}
        for name in used:
            if name and name not in listed:
                raise request.forbid(
                    f'secret "{name}" is not allowed because service account '
                    f"{account['metadata']['name']} does not reference it in {field}"
                )
