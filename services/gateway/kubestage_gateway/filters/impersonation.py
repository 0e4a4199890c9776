"""Lets a caller act as another user, if it may impersonate each part of that identity."""

import asyncio
from collections.abc import Iterator
from time import perf_counter

from kubestage.api import names
from kubestage.api.errors import bad_request
from kubestage.api.urls import unescape_or_keep
from kubestage.api.users import new_user
from kubestage.contracts.authz import AUTHORIZE
from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage.pb.user_pb2 import User
from kubestage.runtime import Context
from kubestage_gateway import metrics
from kubestage_gateway.filters.authorization import refusal
from kubestage_gateway.http.exchange import Exchange
from kubestage_gateway.request import NO_SNIFF, Handler, Request, only_if

_PREFIX = b"impersonate-"
_EXTRA = b"impersonate-extra-"
_AUTHENTICATION = "authentication.k8s.io"
_AUTHENTICATED, _UNAUTHENTICATED = "system:authenticated", "system:unauthenticated"


def _wanted(http: Exchange) -> User:
    groups, extra = [], dict[str, list[str]]()
    for name, value in http.fields:
        if name == b"impersonate-group":
            groups.append(value.decode(errors="replace"))
        elif name.startswith(_EXTRA):
            key = unescape_or_keep(name.removeprefix(_EXTRA).decode())
            extra.setdefault(key, []).append(value.decode(errors="replace"))
    return new_user(
        http.header(b"impersonate-user"), http.header(b"impersonate-uid"), groups, extra
    )


def _service_account(user_name: str) -> tuple[str, str] | None:
    match user_name.split(":"):
        case ["system", "serviceaccount", namespace, name]:
            if not (names.dns_label(namespace) or names.dns_subdomain(name)):
                return namespace, name
    return None


def _needed(wanted: User) -> Iterator[Access]:
    if account := _service_account(wanted.name):
        yield Access(resource="serviceaccounts", namespace=account[0], name=account[1])
    else:
        yield Access(resource="users", name=wanted.name)
    for group in wanted.groups:
        yield Access(resource="groups", name=group)
    in_group = Access(group=_AUTHENTICATION, version="v1")
    for key, values in sorted(wanted.extra.items(), key=lambda item: item[0]):
        for value in values.values:
            yield _merged(in_group, Access(resource="userextras", subresource=key, name=value))
    if wanted.uid:
        yield _merged(in_group, Access(resource="uids", name=wanted.uid))


def _merged(base: Access, access: Access) -> Access:
    access.MergeFrom(base)
    return access


def _add_implied_groups(user: User) -> None:
    if not user.groups and (account := _service_account(user.name)):
        user.groups.extend(["system:serviceaccounts", f"system:serviceaccounts:{account[0]}"])
    implied = _UNAUTHENTICATED if user.name == "system:anonymous" else _AUTHENTICATED
    if implied not in user.groups and _UNAUTHENTICATED not in user.groups:
        user.groups.append(implied)


def impersonation(context: Context, inner: Handler) -> Handler:
    async def impersonate(request: Request) -> None:
        http = request.http
        wanted = _wanted(http)
        if not wanted.name:
            if wanted.ByteSize():
                raise bad_request("groups, a UID or extras were given without Impersonate-User")
            return
        asker = Access(user=request.user, verb="impersonate", is_resource=True)
        needed = [_merged(asker, access) for access in _needed(wanted)]
        verdicts = await asyncio.gather(*(context.call(AUTHORIZE, each) for each in needed))
        is_allowed = all(verdict.decision == Verdict.ALLOW for verdict in verdicts)
        request.impersonation = request.user.name, wanted.name, is_allowed
        for access, verdict in zip(needed, verdicts, strict=True):
            if verdict.decision != Verdict.ALLOW:
                request.reply_headers.append(NO_SNIFF)
                raise refusal(access, verdict.reason)
        _add_implied_groups(wanted)
        request.user = wanted
        request.observer.impersonated(wanted)
        http.fields = [field for field in http.fields if not field[0].startswith(_PREFIX)]

    async def handle(request: Request) -> None:
        started = perf_counter()
        await impersonate(request)
        metrics.FILTERS.observe(perf_counter() - started, "impersonation")
        await inner(request)

    return only_if(lambda request: _PREFIX in b" ".join(request.http.headers), handle, inner)
