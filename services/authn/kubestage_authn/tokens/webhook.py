"""Tokens that another server judges."""

import hashlib
from collections.abc import Sequence

import msgspec

from kubestage.expiring import Expiring
from kubestage.reviews import Reviewer
from kubestage.webhooks import WebhookError
from kubestage_authn.callers import Caller, Refused, authenticated


class _User(msgspec.Struct):
    username: str = ""
    uid: str = ""
    groups: list[str] | None = None
    extra: dict[str, list[str]] | None = None


class _Status(msgspec.Struct):
    authenticated: bool = False
    user: _User | None = None
    audiences: list[str] | None = None
    error: str | None = None


class TokenWebhook:
    def __init__(self, reviewer: Reviewer, remember: float) -> None:
        self._reviewer = reviewer
        self._remember = remember
        self._answers: Expiring[tuple[bytes, tuple[str, ...]], _Status] = Expiring()

    async def __call__(self, token: str, audiences: Sequence[str]) -> Caller | None:
        key = (hashlib.sha256(token.encode()).digest(), tuple(audiences))
        if (status := self._answers.get(key)) is None:
            spec = {"token": token, **({"audiences": list(audiences)} if audiences else {})}
            try:
                status = await self._reviewer.ask(spec, _Status)
            except WebhookError as error:
                raise Refused(f"the token webhook failed: {error}") from None
            if status.error and not status.authenticated:
                raise Refused(status.error.replace(token, "<token>"))
            self._answers.put(key, status, self._remember)
        if not status.authenticated or status.user is None:
            return None
        who = status.user
        user = authenticated(who.username, who.uid, who.groups or (), who.extra)
        return Caller(user, "webhook", status.audiences or ())
