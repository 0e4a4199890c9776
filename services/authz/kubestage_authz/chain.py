"""Authorizers, and the ordered chain of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from kubestage import notes
from kubestage.api.objects import Object
from kubestage.api.users import MASTERS
from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage.pb.user_pb2 import User

# Shared between requests: never changed.
ALLOWED = Verdict(decision=Verdict.ALLOW)
NO_OPINION = Verdict()


@dataclass
class Listing:
    """What a user may do, as PolicyRules."""

    rules: list[Object] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    incomplete: bool = False

    def cannot_list(self, authorizer: str) -> None:
        self.incomplete = True
        self.errors.append(f"{authorizer} authorizer does not support user rule resolution")


class Authorizer(Protocol):
    async def authorize(self, access: Access) -> Verdict: ...

    async def list_rules(self, user: User, namespace: str, listing: Listing) -> None: ...


class AlwaysAllow:
    async def authorize(self, access: Access) -> Verdict:
        return ALLOWED

    async def list_rules(self, user: User, namespace: str, listing: Listing) -> None:
        listing.rules.append({"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]})
        listing.rules.append({"verbs": ["*"], "nonResourceURLs": ["*"]})


class AlwaysDeny:
    """Despite its name it abstains, so a later authorizer may still allow."""

    async def authorize(self, access: Access) -> Verdict:
        return Verdict(reason="Everything is forbidden.")

    async def list_rules(self, user: User, namespace: str, listing: Listing) -> None:
        pass


def joined(errors: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(errors))
    return f"[{', '.join(distinct)}]" if len(distinct) > 1 else "".join(distinct)


class Chain:
    """The first allow or deny wins. Abstentions keep their reasons and errors."""

    def __init__(self, authorizers: dict[str, Authorizer]) -> None:
        self.authorizers = authorizers

    async def authorize(self, access: Access) -> Verdict:
        if MASTERS in access.user.groups:
            notes.finding("authz", "decision", authorizer=MASTERS, decision="allow", reason="")
            return ALLOWED
        abstentions = []
        for name, authorizer in self.authorizers.items():
            verdict = await authorizer.authorize(access)
            if notes.explaining():
                _explain(name, verdict)
            if verdict.decision != Verdict.NO_OPINION:
                return verdict
            abstentions.append(verdict)
        return Verdict(
            reason="\n".join(each.reason for each in abstentions if each.reason),
            error=joined([each.error for each in abstentions if each.error]),
        )

    async def rules_status(self, user: User, namespace: str) -> Object:
        """The status of a SelfSubjectRulesReview."""
        listing = Listing()
        for authorizer in self.authorizers.values():
            await authorizer.list_rules(user, namespace, listing)
        return {
            "resourceRules": [rule for rule in listing.rules if rule.get("resources")],
            "nonResourceRules": [rule for rule in listing.rules if rule.get("nonResourceURLs")],
            "incomplete": listing.incomplete,
            "evaluationError": joined(listing.errors),
        }


def _explain(authorizer: str, verdict: Verdict) -> None:
    decision = Verdict.Decision.Name(verdict.decision).lower().replace("_", " ")
    reason = verdict.reason or verdict.error
    notes.finding("authz", "decision", authorizer=authorizer, decision=decision, reason=reason)
