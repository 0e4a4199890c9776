"""The `authorizer` variable, which builds a SubjectAccessReview and asks it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import orjson

from kubestage.api.objects import Object
from kubestage.cel.errors import Pending
from kubestage.cel.library.overloads import declare, tenths
from kubestage.cel.values import Opaque

CHECK_COST = 350_000
"""Allows two checks in an expression."""

_PACKAGE = "kubernetes.authorization"


@dataclass(eq=False)
class _Oracle:
    authorize: Callable[[Object], Awaitable[Object]]
    answers: dict[bytes, Object] = field(default_factory=dict)


class _Unanswered(Pending):
    def __init__(self, oracle: _Oracle, question: bytes) -> None:
        self._oracle = oracle
        self._question = question

    async def fetch(self) -> None:
        answer = await self._oracle.authorize(orjson.loads(self._question))
        self._oracle.answers[self._question] = answer


@dataclass(frozen=True, eq=False)
class _Question(Opaque):
    oracle: _Oracle
    user: Object
    attributes: Object

    def having(self, **attributes: Any) -> Self:
        return replace(self, attributes=self.attributes | attributes)

    def ask(self, section: str, verb: str) -> "Decision":
        question = orjson.dumps(self.user | {section: self.attributes | {"verb": verb}})
        if question not in self.oracle.answers:
            raise _Unanswered(self.oracle, question)
        return Decision(self.oracle.answers[question])


class PathCheck(_Question):
    type_name = f"{_PACKAGE}.PathCheck"


class GroupCheck(_Question):
    type_name = f"{_PACKAGE}.GroupCheck"


class ResourceCheck(_Question):
    type_name = f"{_PACKAGE}.ResourceCheck"


class Authorizer(_Question):
    """Its attributes are those of the request being admitted."""

    type_name = f"{_PACKAGE}.Authorizer"

    @classmethod
    def of_request(cls, request: Object, authorize: Callable[[Object], Awaitable[Object]]) -> Self:
        info = request.get("userInfo") or {}
        user = {name: info[name] for name in ("uid", "groups", "extra") if info.get(name)}
        attributes = {
            "group": request["resource"].get("group", ""),
            "resource": request["resource"]["resource"],
            "subresource": request.get("subResource", ""),
            "namespace": request.get("namespace", ""),
            "name": request.get("name", ""),
        }
        return cls(_Oracle(authorize), user | {"user": info.get("username", "")}, attributes)

    def __getitem__(self, name: str) -> ResourceCheck:
        if name != "requestResource":
            raise KeyError(name)
        return ResourceCheck(self.oracle, self.user, self.attributes)

    def service_account(self, namespace: str, name: str) -> Self:
        groups = ["system:serviceaccounts", f"system:serviceaccounts:{namespace}"]
        user = {"user": f"system:serviceaccount:{namespace}:{name}", "groups": groups}
        return replace(self, user=user)


@dataclass(frozen=True, eq=False)
class Decision(Opaque):
    type_name = f"{_PACKAGE}.Decision"
    status: Object


def _path(authorizer: Authorizer, path: str) -> PathCheck:
    if not path.strip():
        raise ValueError("path must not be empty")
    return PathCheck(authorizer.oracle, authorizer.user, {"path": path})


def _resource(group: GroupCheck, resource: str) -> ResourceCheck:
    if not resource.strip():
        raise ValueError("resource must not be empty")
    return ResourceCheck(group.oracle, group.user, group.attributes | {"resource": resource})


def _narrowing(name: str) -> Callable[[ResourceCheck, str], ResourceCheck]:
    if name.endswith("Selector"):
        return lambda check, text: check.having(**{name: {"rawSelector": text}})
    return lambda check, text: check.having(**{name: text})


def selector_cost(length: int) -> int:
    """A list, and an entry in it for every two characters."""
    return 10 + tenths(length) + 50 * ((length + 1) // 2)


def _asking(section: str) -> Callable[[_Question, str], Decision]:
    return lambda check, verb: check.ask(section, verb)


_A, _P, _G = Authorizer.type_name, PathCheck.type_name, GroupCheck.type_name
_R, _D = ResourceCheck.type_name, Decision.type_name

declare(f"{_A} . path(string) -> {_P}", _path)
declare(
    f"{_A} . group(string) -> {_G}", lambda a, name: GroupCheck(a.oracle, a.user, {"group": name})
)
declare(f"{_A} . serviceAccount(string, string) -> {_A}", Authorizer.service_account)
declare(f"{_G} . resource(string) -> {_R}", _resource)
for _name in ("subresource", "namespace", "name"):
    declare(f"{_R} . {_name}(string) -> {_R}", _narrowing(_name))
for _name in ("fieldSelector", "labelSelector"):
    declare(
        f"{_R} . {_name}(string) -> {_R}",
        _narrowing(_name),
        lambda _, text: selector_cost(len(text)),
    )
declare(f"{_P} . check(string) -> {_D}", _asking("nonResourceAttributes"), lambda *_: CHECK_COST)
declare(f"{_R} . check(string) -> {_D}", _asking("resourceAttributes"), lambda *_: CHECK_COST)
declare(f"{_D} . allowed() -> bool", lambda decision: bool(decision.status.get("allowed")))
declare(f"{_D} . reason() -> string", lambda decision: decision.status.get("reason", ""))
declare(f"{_D} . errored() -> bool", lambda decision: bool(decision.status.get("evaluationError")))
declare(f"{_D} . error() -> string", lambda decision: decision.status.get("evaluationError", ""))
