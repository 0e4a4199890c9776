"""Asks an outside service whether a pod's images may run."""

import asyncio
from typing import Annotated

import msgspec
import orjson

from kubestage import notes
from kubestage.api import pods
from kubestage.api.objects import Object
from kubestage.configfile import Section
from kubestage.expiring import Expiring
from kubestage.telemetry.tracing import calling
from kubestage.webhooks import Kubeconfig, WebhookError, excusable
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import Plugin, validates
from kubestage_admission.request import CREATE, UPDATE, AdmissionRequest

_AUDIT_PREFIX = "imagepolicywebhook.image-policy.k8s.io/"
_ATTEMPTS = 5
_CALL_SECONDS = 30
_MOST_REMEMBERED = 1024

# 0 is the default, and -1 is none at all.
_Seconds = Annotated[int, msgspec.Meta(ge=-1, le=1800)]


class _Policy(Section):
    kube_config_file: str
    allow_ttl: _Seconds = msgspec.field(default=0, name="allowTTL")
    deny_ttl: _Seconds = msgspec.field(default=0, name="denyTTL")
    retry_backoff: Annotated[int, msgspec.Meta(ge=-1, le=300_000)] = 0
    default_allow: bool = False


class _Settings(Section):
    image_policy: _Policy


class _Verdict(msgspec.Struct, rename="camel"):
    allowed: bool | None = None
    reason: str | None = None
    audit_annotations: dict[str, str | None] | None = None


class ImagePolicyWebhook(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._policy = cluster.configuration.required(self.name, _Settings).image_policy
        kubeconfig = Kubeconfig(cluster.configuration.file(self._policy.kube_config_file))
        self._endpoint = kubeconfig.endpoint()
        self._client = cluster.webhooks
        self._verdicts: Expiring[bytes, _Verdict] = Expiring(_MOST_REMEMBERED)

    @validates("pods pods/ephemeralcontainers", CREATE, UPDATE)
    async def check(self, request: AdmissionRequest) -> None:
        try:
            verdict = await self._verdict(_question(request))
        except WebhookError as error:
            if not (excusable(error) and self._policy.default_allow):
                raise request.forbid(str(error)) from None
            notes.annotate(f"{_AUDIT_PREFIX}failed-open", "true")
            return
        for key, value in (verdict.audit_annotations or {}).items():
            notes.annotate(_AUDIT_PREFIX + key, value or "")
        if not verdict.allowed:
            why = verdict.reason or "no reason was given"
            raise request.forbid(f"image policy webhook backend denied one or more images: {why}")

    async def _verdict(self, spec: Object) -> _Verdict:
        key = orjson.dumps(spec)
        if (known := self._verdicts.get(key)) is not None:
            return known
        review = {"kind": "ImageReview", "apiVersion": "imagepolicy.k8s.io/v1alpha1", "spec": spec}
        try:
            verdict = msgspec.convert((await self._ask(review)).get("status") or {}, _Verdict)
        except msgspec.ValidationError as error:
            raise WebhookError(f"the reply's status is wrong: {error}") from None
        seconds = (
            (self._policy.allow_ttl or 300) if verdict.allowed else self._policy.deny_ttl or 30
        )
        self._verdicts.put(key, verdict, seconds)
        return verdict

    async def _ask(self, review: Object) -> Object:
        pause = max(self._policy.retry_backoff or 500, 0) / 1000
        for _ in range(_ATTEMPTS - 1):
            try:
                return await self._post(review)
            except WebhookError as error:
                if error.code not in (429, 500, 504):
                    raise
            await asyncio.sleep(pause)
            pause *= 1.5
        return await self._post(review)

    async def _post(self, review: Object) -> Object:
        with calling("ImageReview webhook", "webhook ImageReview", self._endpoint.attributes()):
            return await self._client.post(self._endpoint, review, _CALL_SECONDS)


def _question(request: AdmissionRequest) -> Object:
    lists = ("ephemeralContainers",) if request.subresource else ("initContainers", "containers")
    images = [{"image": c.get("image", "")} for c in pods.containers(request.object["spec"], lists)]
    annotations = pods.annotations_of(request.object)
    passed = {key: value for key, value in annotations.items() if ".image-policy.k8s.io/" in key}
    spec = {"containers": images, "annotations": passed, "namespace": request.namespace}
    return {key: value for key, value in spec.items() if value}
