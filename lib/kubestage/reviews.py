"""Asks a webhook for a TokenReview or a SubjectAccessReview."""

import asyncio
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from kubestage.api.objects import Object
from kubestage.telemetry.tracing import calling
from kubestage.webhooks import Endpoint, WebhookClient, WebhookError

T = TypeVar("T")

_PAUSES = (0.5, 0.75, 1.1, 1.7)
_WORTH_RETRYING = (429, 500, 504)


@dataclass(frozen=True)
class Reviewer:
    client: WebhookClient
    endpoint: Endpoint
    api_version: str
    kind: str
    timeout: float = 30.0

    async def ask(self, spec: Object, status: type[T]) -> T:
        """The reply's status. Raises WebhookError."""
        review = {"kind": self.kind, "apiVersion": self.api_version, "metadata": {}, "spec": spec}
        with calling(f"{self.kind} webhook", f"webhook {self.kind}", self.endpoint.attributes()):
            reply = await self._post(review)
        try:
            return msgspec.convert(reply.get("status") or {}, status)
        except msgspec.ValidationError as error:
            raise WebhookError(f"the reply's status is malformed: {error}") from None

    async def _post(self, review: Object) -> Object:
        for pause in _PAUSES:
            try:
                return await self.client.post(self.endpoint, review, self.timeout)
            except WebhookError as error:
                if error.code not in _WORTH_RETRYING:
                    raise
            await asyncio.sleep(pause)
        return await self.client.post(self.endpoint, review, self.timeout)
