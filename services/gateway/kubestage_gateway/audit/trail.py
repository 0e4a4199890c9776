"""One request's audit events, a stage at a time."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from kubestage import codec
from kubestage.api.errors import ApiError
from kubestage.api.objects import GroupVersionKind, GroupVersionResource, Object, dig
from kubestage.api.users import user_info
from kubestage.pb.authz_pb2 import Access
from kubestage.pb.user_pb2 import User
from kubestage.runtime import Context
from kubestage.telemetry.tracing import trace_id
from kubestage_gateway.audit.backends import Backend
from kubestage_gateway.audit.events import moment
from kubestage_gateway.audit.policy import Rule, Stage

TRACE_ANNOTATION = "kubestage/trace-id"
_STATUS_FIELDS = ("status", "message", "reason", "details")
_REFERENCE_FIELDS = ("namespace", "name", "uid", "resourceVersion")


def _parsed(body: bytes, content_type: str) -> Any:
    """None for what is not an API object, such as a log or a broken body."""
    media_type = content_type.partition(";")[0].strip().lower() or codec.JSON
    for known in (codec.JSON, codec.YAML, codec.PROTOBUF):
        if body and media_type.endswith(known.removeprefix("application/")):
            with suppress(ApiError):
                return codec.parse(body, known).value
    return None


def _without_managed_fields(obj: Object) -> Object:
    items = obj.get("items")
    for each in (obj, *(items if isinstance(items, list) else ())):
        if isinstance(metadata := dig(each, "metadata"), dict):
            metadata.pop("managedFields", None)
    return obj


class Trail:
    def __init__(
        self,
        context: Context,
        backends: Sequence[Backend],
        rule: Rule,
        access: Access,
        event: Object,
        received: float,
        long_running: bool,
    ) -> None:
        self.authenticated = bool(event["user"])
        self.wants_response = (
            rule.level == "RequestResponse" and access.is_resource and not long_running
        )
        self._registry = context.registry
        self._backends = backends
        self._rule = rule
        self._access = access
        self._event = event
        self._received = moment(received)
        self._awaits_start = long_running
        self._body = (b"", "")
        self._own_annotations = {TRACE_ANNOTATION: trace} if (trace := trace_id()) else {}

    async def emit(self, stage: Stage, annotations: Mapping[str, str] | None = None) -> bool:
        """False if a backend that must not lose events has lost this one."""
        if stage in self._rule.omit_stages:
            return True
        event = self._event | {
            "stage": stage,
            "requestReceivedTimestamp": self._received,
            "stageTimestamp": self._received if stage == "RequestReceived" else moment(time.time()),
        }
        if notes := {**(annotations or {}), **self._own_annotations}:
            event["annotations"] = notes
        kept = [await backend.take(event) for backend in self._backends]
        return all(kept)

    def impersonated(self, user: User) -> None:
        self._event["impersonatedUser"] = user_info(user)

    def request_body(self, body: bytes, content_type: str) -> None:
        self._body = (body, content_type)

    async def response_started(self, code: int, annotations: Mapping[str, str]) -> None:
        if self._awaits_start:
            self._awaits_start = False
            self._event.setdefault("responseStatus", {"metadata": {}, "code": code})
            await self.emit("ResponseStarted", annotations)

    async def finish(
        self,
        code: int,
        body: bytes,
        content_type: str,
        annotations: Mapping[str, str],
        crashed: bool = False,
    ) -> None:
        if self._access.is_resource:
            await self._record_request()
        self._record_response(code, body, content_type)
        if crashed:
            await self.emit("Panic", annotations)
        elif not self.authenticated:
            await self.emit("ResponseStarted", annotations)
        else:
            await self.response_started(code, annotations)
            await self.emit("ResponseComplete", annotations)

    async def _record_request(self) -> None:
        verb, wants_object = self._access.verb, self._rule.level != "Metadata"
        is_whole = verb in ("create", "update")
        if not (wants_object or is_whole) or (sent := _parsed(*self._body)) is None:
            return
        if is_whole and isinstance(sent, dict):
            found = {key: dig(sent, "metadata", key) for key in _REFERENCE_FIELDS}
            named = {key: value for key, value in found.items() if value and type(value) is str}
            self._event["objectRef"] = named | self._event["objectRef"]
        if wants_object and verb == "patch":
            self._event["requestObject"] = sent
        elif wants_object and isinstance(sent, dict):
            self._event["requestObject"] = self._trimmed(await self._as_decoded(sent, is_whole))

    async def _as_decoded(self, sent: Object, is_whole: bool) -> Object:
        """With its defaults and without unknown fields, where the registry can read it."""
        access = self._access
        resource = GroupVersionResource(access.group, access.version, access.resource)
        if is_whole and access.subresource in ("", "status"):
            with suppress(ApiError):
                return await self._registry.convert(resource, sent, resource.api_version)
        if not is_whole:
            # kube-apiserver's name for the version of options that came with none.
            sent = {"kind": "DeleteOptions", "apiVersion": "meta.k8s.io/__internal", **sent}
        with suppress(ApiError, LookupError):
            return codec.conform(
                sent, GroupVersionKind.of(str(sent["apiVersion"]), str(sent["kind"]))
            )
        return sent

    def _record_response(self, code: int, body: bytes, content_type: str) -> None:
        status: Object = {"metadata": {}}
        if not code:
            status |= {"status": "Success", "message": "Connection closed early"}
        # Most replies are objects, which need not be parsed to see that they are no Status.
        may_be_status = code >= 300 or b"Status" in body[:128]
        reply = _parsed(body, content_type) if may_be_status or self.wants_response else None
        if isinstance(reply, dict):
            if reply.get("kind") == "Status":
                status |= {key: reply[key] for key in _STATUS_FIELDS if key in reply}
            if self._rule.level == "RequestResponse":
                self._event["responseObject"] = self._trimmed(reply)
        self._event.setdefault("responseStatus", status | {"code": code or 200})

    def _trimmed(self, obj: Object) -> Object:
        return _without_managed_fields(obj) if self._rule.omit_managed_fields else obj
