"""One webhook: whether it wants a request, and what its answer means."""

import base64
import logging
import math
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import msgspec

from kubestage import codec, notes
from kubestage.api.errors import ApiError, bad_request, internal
from kubestage.api.objects import GroupVersionKind, Object
from kubestage.api.quoting import quoted
from kubestage.cel.admission import activation
from kubestage.codec.scalars import as_bytes
from kubestage.rpc import time_left
from kubestage.telemetry.conventions import Attributes
from kubestage.telemetry.tracing import calling
from kubestage.webhooks import Endpoint, Kubeconfig, WebhookClient, WebhookError, excusable
from kubestage_admission import metrics
from kubestage_admission.matching import any_could_match
from kubestage_admission.plugin import MUTATING
from kubestage_admission.policies.policy import Failure, Policy
from kubestage_admission.report import acting
from kubestage_admission.request import AdmissionRequest
from kubestage_admission.subject import Subject

log = logging.getLogger(__name__)

_STATUS = GroupVersionKind("", "v1", "Status")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


class _Status(msgspec.Struct):
    code: int | None = None
    reason: str | None = None
    message: str | None = None
    details: Object | None = None


class _Response(msgspec.Struct, rename="camel"):
    uid: str | None = None
    allowed: bool | None = None
    status: _Status | None = None
    patch: str | list[int] | None = None
    patch_type: str | None = None
    audit_annotations: dict[str, str | None] | None = None
    warnings: list[str | None] | None = None


class _Reply(msgspec.Struct, rename="camel"):
    response: _Response
    api_version: str | None = None
    kind: str | None = None


class Webhook:
    def __init__(
        self,
        configuration: str,
        declared: Object,
        phase: str,
        client: WebhookClient,
        credentials: Kubeconfig | None,
    ) -> None:
        self.configuration = configuration
        self.name: str = declared["name"]
        self.reinvokes = declared.get("reinvocationPolicy") == "IfNeeded"
        self._declared = declared
        self._mutating = phase == MUTATING
        self._type = "admit" if self._mutating else "validating"
        self._client = client
        self._credentials = credentials
        self._resources = declared | {"resourceRules": declared.get("rules")}
        self._conditions = Policy({"metadata": {"name": self.name}, "spec": declared})

    def may_want(self, request: AdmissionRequest) -> bool:
        return any_could_match(self._declared.get("rules"), request)

    async def wants(self, subject: Subject) -> Object | None:
        """The request as this webhook would get it."""
        described = await subject.matching(self._resources) if "rules" in self._declared else None
        if described is None or "matchConditions" not in self._declared:
            return described
        labels = (self.name, "webhook", self._type, subject.request.operation)
        try:
            if await self._conditions.conditions_hold(activation(described, subject.authorize)):
                return described
            metrics.CONDITION_EXCLUSIONS.labels(*labels).inc()
        except Failure as failure:
            metrics.CONDITION_ERRORS.labels(*labels).inc()
            if not self._conditions.ignores(failure):
                raise subject.request.forbid(str(failure)) from None
        return None

    @contextmanager
    def attempt(self, request: AdmissionRequest, position: int) -> Iterator[None]:
        """Surrounds a call: applies the failure policy to a WebhookError, and reports."""
        labels = (self.name, self._type, request.operation)
        started, code, cause = time.perf_counter(), 200, ""
        span = calling(f"webhook {self.name}", f"webhook {self.name}", self._attributes)
        with acting(request, "webhook", self.name, self._mutating, span):
            try:
                yield
            except WebhookError as error:
                code = error.code if error.code >= 300 else 500
                if not excusable(error) or self._conditions.fails_closed:
                    cause = "calling_webhook_error"
                    raise internal(f'failed calling webhook "{self.name}": {error}') from None
                self._fail_open(request, position, error)
                span.fail("failed, and was ignored")
            except ApiError as denial:
                code, cause = min(denial.code, 600), "no_error"
                raise
            finally:
                rejected = "true" if cause else "false"
                seconds = time.perf_counter() - started
                metrics.WEBHOOK_SECONDS.labels(*labels, rejected).observe(seconds)
                metrics.WEBHOOK_CALLS.labels(*labels, code, rejected).inc()
                if cause:
                    metrics.WEBHOOK_REJECTIONS.labels(*labels, cause, code).inc()

    async def call(self, described: Object) -> bytes:
        """The patch, which may be empty. Raises the denial, or WebhookError."""
        if described["dryRun"] and self._declared["sideEffects"] not in ("None", "NoneOnDryRun"):
            raise bad_request(f'admission webhook "{self.name}" does not support dry run')
        response = await self._exchange(described)
        for key, value in (response.audit_annotations or {}).items():
            notes.annotate(f"{self.name}/{key}", value or "")
        for warning in filter(None, response.warnings or ()):
            if not _CONTROL.search(warning):
                notes.warn(warning)
        if not response.allowed:
            raise self._denial(response.status or _Status())
        if response.patch and response.patch_type not in ("JSONPatch", None):
            raise WebhookError(f"unsupported patch type {quoted(response.patch_type or '')}")
        try:
            return base64.b64decode(as_bytes(response.patch) or "")
        except ValueError as error:
            raise WebhookError(f"failed to call webhook: {error}") from None

    @cached_property
    def _attributes(self) -> Attributes:
        return {"peer.service": self.name, **self._endpoint.attributes()}

    @cached_property
    def _endpoint(self) -> Endpoint:
        endpoint = Endpoint.from_client_config(self._declared["clientConfig"])
        if self._credentials is None:
            return endpoint
        return replace(endpoint, credentials=self._credentials.credentials_for(endpoint.url))

    async def _exchange(self, described: Object) -> _Response:
        known = [v for v in self._declared["admissionReviewVersions"] if v in ("v1", "v1beta1")]
        if not known:
            raise WebhookError("it takes no AdmissionReview version that this server sends")
        api_version, uid = f"admission.k8s.io/{known[0]}", str(uuid.uuid4())
        review = {"kind": "AdmissionReview", "apiVersion": api_version}
        review_body = {**review, "request": {"uid": uid, **described}}
        seconds = self._declared.get("timeoutSeconds", 10)
        url = f"{self._endpoint.url}?timeout={max(1, math.ceil(min(seconds, time_left())))}s"
        try:
            self._endpoint.tls()
        except WebhookError as error:
            why = f"could not get REST client: unable to load root certificates: {error}"
            raise WebhookError(why) from None
        try:
            body = await self._client.post(replace(self._endpoint, url=url), review_body, seconds)
            reply = msgspec.convert(body, _Reply)
        except WebhookError as error:
            why = f"failed to call webhook: {error}"
            raise WebhookError(why, error.code, ignorable=error.ignorable) from None
        except msgspec.ValidationError as error:
            is_mistyped = body.get("response") is not None
            why = "failed to call webhook" if is_mistyped else "received invalid webhook response"
            raise WebhookError(f"{why}: {error}") from None
        if known[0] == "v1" and (problem := self._problem(reply, api_version, uid)):
            raise WebhookError(f"received invalid webhook response: {problem}")
        return reply.response

    def _problem(self, reply: _Reply, api_version: str, uid: str) -> str:
        response = reply.response
        if (reply.api_version, reply.kind) != (api_version, "AdmissionReview"):
            return f"expected an AdmissionReview of {api_version}"
        if response.uid != uid:
            return f'expected response.uid="{uid}"'
        if not self._mutating and (response.patch or response.patch_type):
            return "a validating webhook may not return a patch"
        if bool(response.patch) != (response.patch_type is not None):
            return "response.patch and response.patchType must come together"
        return ""

    def _denial(self, status: _Status) -> ApiError:
        why = status.message or status.reason
        message = f'admission webhook "{self.name}" denied the request'
        message += f": {why}" if why else " without explanation"
        code = status.code if status.code and 400 <= status.code < 1000 else 400
        details = status.details
        if details is not None:
            try:
                details = codec.conform({"details": details}, _STATUS).get("details")
            except ApiError:
                details = None
        return ApiError(code, status.reason or "", message, details)

    def _fail_open(self, request: AdmissionRequest, position: int, error: WebhookError) -> None:
        log.warning("webhook %s failed, and is ignored: %s", self.name, error)
        metrics.WEBHOOK_FAILED_OPEN.labels(self.name, self._type).inc()
        kind = "mutation" if self._mutating else "validating"
        notes.annotate(f"failed-open.{kind}.{annotation_key(request, position)}", self.name)
        notes.finding("admission", "webhook-ignored", name=self.name, error=str(error))


def annotation_key(request: AdmissionRequest, position: int) -> str:
    return f"webhook.admission.k8s.io/round_{int(request.second_pass)}_index_{position}"
