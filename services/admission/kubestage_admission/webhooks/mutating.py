"""Calls mutating webhooks one after another."""

import orjson

from kubestage import notes, offloop
from kubestage.api.errors import ApiError, internal
from kubestage.api.objects import Object
from kubestage.patch import json_patch
from kubestage.webhooks import WebhookError, read_json
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import MUTATING, Plugin, mutates
from kubestage_admission.reinvocation import Reinvocation
from kubestage_admission.request import AdmissionRequest
from kubestage_admission.subject import Subject
from kubestage_admission.webhooks.registered import Registered
from kubestage_admission.webhooks.webhook import Webhook, annotation_key


class MutatingAdmissionWebhook(Plugin):
    dispatches = True

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._webhooks = Registered(cluster, self.name, "mutatingwebhookconfigurations", MUTATING)

    @mutates("*")
    async def run(self, request: AdmissionRequest) -> None:
        if not (webhooks := self._webhooks.candidates(request)):
            return
        subject = Subject(self.cluster, request)
        with Reinvocation.of(self, request) as reinvocation:
            for position, webhook in enumerate(webhooks):
                key = f"{webhook.configuration}/{webhook.name}"
                if not reinvocation.is_due(key) or not (described := await webhook.wants(subject)):
                    continue
                before = request.object
                try:
                    with webhook.attempt(request, position):
                        await _apply(await webhook.call(described), described, subject, webhook)
                finally:
                    changed = request.object != before
                    _audit(request, position, webhook, changed)
                reinvocation.ran(key, changed, webhook.reinvokes)


async def _apply(patch: bytes, described: Object, subject: Subject, webhook: Webhook) -> None:
    try:
        operations = read_json(patch or b"[]")
    except ValueError:
        operations = ""
    if operations is None or operations == []:
        return
    if not isinstance(operations, list) or not all(isinstance(op, dict) for op in operations):
        raise WebhookError("received undecodable patch in webhook response")
    who = f'admission webhook "{webhook.name}"'
    if described["object"] is None:
        raise internal(f"{who} attempted to modify the object, which this operation does not have")
    try:
        obj = described["object"]
        weight = offloop.weigh(obj) + len(patch)
        if (patched := await offloop.run_pure(weight, json_patch, obj, operations)) != obj:
            await subject.replace(patched)
    except ApiError as error:
        if error.code > 500:
            raise
        raise internal(f"{who} sent a patch that cannot be used: {error.message}") from None


def _audit(request: AdmissionRequest, position: int, webhook: Webhook, changed: bool) -> None:
    facts = {"configuration": webhook.configuration, "webhook": webhook.name, "mutated": changed}
    notes.annotate(f"mutation.{annotation_key(request, position)}", orjson.dumps(facts).decode())
