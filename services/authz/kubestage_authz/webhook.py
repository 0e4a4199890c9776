"""An authorizer in another server, asked by SubjectAccessReview."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
import orjson

from kubestage import cel
from kubestage.api.errors import ApiError
from kubestage.api.objects import Object
from kubestage.api.selectors import parse_fields, parse_labels
from kubestage.cel.schemas import STRING, list_of, map_of, record
from kubestage.expiring import Expiring
from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage.pb.user_pb2 import User
from kubestage.reviews import Reviewer
from kubestage.webhooks import WebhookError, excusable
from kubestage_authz.chain import NO_OPINION, Listing

_ATTRIBUTES = ("namespace", "verb", "group", "version", "resource", "subresource", "name")
_LONGEST_REMEMBERED = 10_000
_TEXTS = list_of(STRING)
_SELECTOR = record(
    rawSelector=STRING, requirements=list_of(record(key=STRING, operator=STRING, values=_TEXTS))
)
_SPEC = record(
    resourceAttributes=record(
        **dict.fromkeys(_ATTRIBUTES, STRING), fieldSelector=_SELECTOR, labelSelector=_SELECTOR
    ),
    nonResourceAttributes=record(path=STRING, verb=STRING),
    user=STRING,
    groups=_TEXTS,
    extra=map_of(_TEXTS),
    uid=STRING,
)
CONDITIONS = cel.Environment({"request": _SPEC})


class _Status(msgspec.Struct):
    allowed: bool | None = None
    denied: bool | None = None
    reason: str | None = None


def _selectors(access: Access) -> Object:
    """A part that cannot be expressed is left out, which asks about more and never less."""
    found = {}
    for name, parse, text in (
        ("fieldSelector", parse_fields, access.field_selector),
        ("labelSelector", parse_labels, access.label_selector),
    ):
        with suppress(ApiError):
            if requirements := [
                {"key": each.key, "operator": each.operator, "values": list(each.values)}
                for each in sorted(parse(text).requirements, key=lambda each: each.key)
                if each.operator not in ("Gt", "Lt")
            ]:
                found[name] = {"requirements": requirements}
    return found


def _spec(access: Access) -> Object:
    user = access.user
    spec: Object = {
        "user": user.name,
        "groups": list(user.groups),
        "extra": {key: list(user.extra[key].values) for key in sorted(user.extra)},
        "uid": user.uid,
    }
    if not access.is_resource:
        return {"nonResourceAttributes": {"path": access.path, "verb": access.verb}, **spec}
    attributes = {name: getattr(access, name) for name in _ATTRIBUTES}
    return {"resourceAttributes": attributes | _selectors(access), **spec}


def _without_empty(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_empty(item) for key, item in value.items() if item}
    return [_without_empty(item) for item in value] if isinstance(value, list) else value


def _as_sent(spec: Object, api_version: str) -> Object:
    sent = {key: value for key, value in spec.items() if value}
    for target in sent.keys() & {"resourceAttributes", "nonResourceAttributes"}:
        sent[target] = _without_empty(sent[target])
    if api_version.endswith("v1beta1") and "groups" in sent:
        sent["group"] = sent.pop("groups")
    return sent


def _verdict(status: _Status) -> Verdict:
    if status.denied:
        error = "the webhook both allowed and denied the request" if status.allowed else ""
        return Verdict(decision=Verdict.DENY, reason=status.reason, error=error)
    decision = Verdict.ALLOW if status.allowed else Verdict.NO_OPINION
    return Verdict(decision=decision, reason=status.reason)


@dataclass(frozen=True)
class Webhook:
    reviewer: Reviewer
    allowed_ttl: float
    refused_ttl: float
    denies_on_failure: bool = False
    conditions: Sequence[cel.Program] = ()
    _answers: Expiring[bytes, Verdict] = field(default_factory=Expiring)

    async def authorize(self, access: Access) -> Verdict:
        spec = _spec(access)
        key = orjson.dumps(spec)
        if (verdict := self._answers.get(key)) is not None:
            return verdict
        try:
            if not await self._matches(spec):
                return NO_OPINION
            status = await self.reviewer.ask(_as_sent(spec, self.reviewer.api_version), _Status)
        except WebhookError as error:
            return self._failed(error, excusable(error))
        except cel.EvalError as error:
            return self._failed(error, not isinstance(error, cel.OwnLimit))
        verdict = _verdict(status)
        if len(key) < _LONGEST_REMEMBERED:
            self._answers.put(
                key, verdict, self.allowed_ttl if status.allowed else self.refused_ttl
            )
        return verdict

    def _failed(self, error: Exception, ignorable: bool) -> Verdict:
        abstains = ignorable and not self.denies_on_failure
        return Verdict(decision=Verdict.NO_OPINION if abstains else Verdict.DENY, error=str(error))

    async def _matches(self, spec: Object) -> bool:
        """A false condition outweighs one that fails."""
        failure: cel.EvalError | None = None
        for condition in self.conditions:
            try:
                if not await condition.evaluate_async({"request": spec}):
                    return False
            except cel.EvalError as error:
                failure = failure if isinstance(failure, cel.OwnLimit) else error
        if failure is not None:
            raise failure
        return True

    async def list_rules(self, user: User, namespace: str, listing: Listing) -> None:
        listing.cannot_list("webhook")
