"""Approving, signing and attesting each need a right over the signer."""

from kubestage.api.objects import Object, dig
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import Plugin, validates
from kubestage_admission.request import CREATE, UPDATE, AdmissionRequest

_GROUP = "certificates.k8s.io"
_REQUESTS = f"certificatesigningrequests.{_GROUP}"
_CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client"


async def _require(cluster: Cluster, request: AdmissionRequest, verb: str, obj: Object) -> None:
    signer = obj["spec"].get("signerName", "")
    for name in (signer, f"{signer.partition('/')[0]}/*"):
        if await cluster.allows(
            request.user, verb, group=_GROUP, version="*", resource="signers", name=name
        ):
            return
    what = "for" if verb == "attest" else "requests with"
    raise request.forbid(f'user not permitted to {verb} {what} signerName "{signer}"')


def csr_subject(csr: Object, attribute: str) -> list[str]:
    """The values of `CN` or `O` that a signer would put in the certificate. Raises ValueError."""
    from kubestage.api.subjects import requested_subject

    subject = requested_subject(csr["spec"].get("request"))
    return {"CN": [subject.common_name], "O": subject.organizations}[attribute]


class CertificateApproval(Plugin):
    @validates(f"{_REQUESTS}/approval", UPDATE)
    async def check(self, request: AdmissionRequest) -> None:
        await _require(self.cluster, request, "approve", request.old_object)


class CertificateSigning(Plugin):
    @validates(f"{_REQUESTS}/status", UPDATE)
    async def check(self, request: AdmissionRequest) -> None:
        new, old = request.object, request.old_object
        if any(
            dig(new, "status", k) != dig(old, "status", k) for k in ("certificate", "conditions")
        ):
            await _require(self.cluster, request, "sign", old)


class ClusterTrustBundleAttest(Plugin):
    @validates(f"clustertrustbundles.{_GROUP}", CREATE, UPDATE)
    async def check(self, request: AdmissionRequest) -> None:
        bundle = request.object
        if bundle["spec"].get("signerName") and not _only_collected(bundle, request.old_object):
            await _require(self.cluster, request, "attest", bundle)


def _only_collected(new: Object, old: Object) -> bool:
    """Whether an update changes no more than the garbage collector does."""
    ignored = dict.fromkeys(("ownerReferences", "finalizers", "managedFields"))
    return bool(old) and (
        new["spec"] == old["spec"] and new["metadata"] | ignored == old["metadata"] | ignored
    )


class CertificateSubjectRestriction(Plugin):
    @validates(_REQUESTS, CREATE)
    async def check(self, request: AdmissionRequest) -> None:
        if request.object["spec"].get("signerName") != _CLIENT_SIGNER:
            return
        try:
            groups = csr_subject(request.object, "O")
        except ValueError as error:
            raise request.forbid(f"failed to parse CSR: {error}") from None
        if "system:masters" in groups:
            raise request.forbid(
                f"use of {_CLIENT_SIGNER} signer with system:masters group is not allowed"
            )
