"""Calls validating webhooks side by side."""

import asyncio

from kubestage.api.objects import Object
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import VALIDATING, Plugin, validates
from kubestage_admission.request import AdmissionRequest
from kubestage_admission.subject import Subject
from kubestage_admission.webhooks.registered import Registered
from kubestage_admission.webhooks.webhook import Webhook


class ValidatingAdmissionWebhook(Plugin):
    dispatches = True

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        plural = "validatingwebhookconfigurations"
        self._webhooks = Registered(cluster, self.name, plural, VALIDATING)

    def may_validate(self, request: AdmissionRequest) -> bool:
        return any(each.may_want(request) for each in self._webhooks.candidates(request))

    @validates("*")
    async def run(self, request: AdmissionRequest) -> None:
        if not (webhooks := self._webhooks.candidates(request)):
            return
        subject = Subject(self.cluster, request)
        wanted = [(each, seen) for each in webhooks if (seen := await each.wants(subject))]

        async def ask(position: int, webhook: Webhook, described: Object) -> None:
            with webhook.attempt(request, position):
                await webhook.call(described)

        calls = (ask(position, *each) for position, each in enumerate(wanted))
        # All finish, so that the warnings and the reported denial do not depend on timing.
        for outcome in await asyncio.gather(*calls, return_exceptions=True):
            if outcome is not None:
                raise outcome
