"""Service-account tokens: bound ones from TokenRequest, and legacy ones kept in Secrets."""

import hmac
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple, TypeVar

import msgspec

from kubestage import notes
from kubestage.api.errors import ApiError
from kubestage.api.objects import Object, clone
from kubestage.expiring import Expiring
from kubestage.runtime import Context
from kubestage.tasks import detach
from kubestage_authn import flags, jwt
from kubestage_authn.callers import CREDENTIAL_ID, Caller, Refused, authenticated
from kubestage_authn.issuer import Issuer
from kubestage_authn.lookups import Lookups, core, secret_text

T = TypeVar("T")

log = logging.getLogger(__name__)

LEGACY_ISSUER = "kubernetes/serviceaccount"
_LEGACY_CLAIMS = "kubernetes.io/serviceaccount"
_LEEWAY = 60
_REMEMBER_SIGNATURE = 3600
_LAST_USED = "kubernetes.io/legacy-token-last-used"
_INVALID_SINCE = "kubernetes.io/legacy-token-invalid-since"
_LEGACY_NOTE = "authentication.k8s.io/legacy-token"


class _Reference(msgspec.Struct):
    name: str
    uid: str = ""


class _Bounds(msgspec.Struct):
    namespace: str
    serviceaccount: _Reference
    pod: _Reference | None = None
    secret: _Reference | None = None
    node: _Reference | None = None
    warnafter: float | None = None


class _Legacy(msgspec.Struct):
    sub: str
    namespace: str = msgspec.field(name=f"{_LEGACY_CLAIMS}/namespace")
    secret: str = msgspec.field(name=f"{_LEGACY_CLAIMS}/secret.name")
    name: str = msgspec.field(name=f"{_LEGACY_CLAIMS}/service-account.name")
    uid: str = msgspec.field(name=f"{_LEGACY_CLAIMS}/service-account.uid")


class _Signed(NamedTuple):
    """A token whose signature is good."""

    caller: Caller
    still_valid: Callable[[], Awaitable[None]]


def _read(claims: object, shape: type[T]) -> T:
    try:
        return msgspec.convert(claims, shape)
    except msgspec.ValidationError as error:
        raise Refused(f"the service account token's claims are malformed: {error}") from None


def _is_alive(uid: str, obj: Object) -> bool:
    """A pod that is being deleted keeps its token for a minute, to shut down with."""
    metadata = obj["metadata"]
    ended = metadata.get("deletionTimestamp")
    in_time = not ended or datetime.fromisoformat(ended).timestamp() > time.time() - _LEEWAY
    return in_time and metadata["uid"] == uid


def _caller(token: jwt.Token, namespace: str, name: str, uid: str, extra: Object) -> Caller:
    groups = ("system:serviceaccounts", f"system:serviceaccounts:{namespace}")
    user = authenticated(f"system:serviceaccount:{namespace}:{name}", uid, groups, extra)
    return Caller(user, "service account", token.audiences)


def _account(obj: Object) -> Object:
    return {
        "metadata": {key: obj["metadata"].get(key) for key in ("uid", "deletionTimestamp")},
        "secrets": [secret.get("name") for secret in obj.get("secrets") or ()],
    }


class ServiceAccountTokens:
    def __init__(self, context: Context, issuer: Issuer, lookups: Lookups) -> None:
        self._issuers = (LEGACY_ISSUER, *issuer.names)
        self._issuer = issuer
        self._keys = issuer.keys
        self._lookups = lookups
        self._registry = context.registry
        self._look_up_legacy = context.settings[flags.LOOKUP]
        self._accounts = context.mirror(core("serviceaccounts"), _account)
        self._signed: Expiring[str, _Signed] = Expiring()
        self._marked: Expiring[str, bool] = Expiring()

    async def __call__(self, text: str, audiences: Sequence[str]) -> Caller | None:
        if self._keys is not self._issuer.keys:
            self._keys, self._signed = self._issuer.keys, Expiring()
        if (signed := self._signed.get(text)) is None:
            token = jwt.Token.parse(text)
            if token is None or token.claims.get("iss") not in self._issuers:
                return None
            named = token.header.get("kid")
            keys = (key for key in self._keys if not named or key.kid == named)
            if not token.signed_by(keys, jwt.ALGORITHMS):
                raise Refused("the service account token is not signed by a known key")
            is_legacy = token.claims["iss"] == LEGACY_ISSUER
            signed = self._legacy(token) if is_legacy else self._bound(token)
            self._signed.put(text, signed, _REMEMBER_SIGNATURE)
        if not signed.caller.audiences:
            notes.annotate(_LEGACY_NOTE, signed.caller.user.name)
        await signed.still_valid()
        return signed.caller

    async def _live_account(self, namespace: str, name: str, uid: str) -> Object:
        account = self._accounts.get(name, namespace)
        if account is None or not _is_alive(uid, account):
            await self._accounts.catch_up()
            account = self._accounts.get(name, namespace)
        if account is None or not _is_alive(uid, account):
            raise Refused(f"service account {namespace}/{name} has been deleted")
        return account

    def _bound(self, token: jwt.Token) -> _Signed:
        bounds = _read(token.claims.get("kubernetes.io"), _Bounds)
        extra = {
            f"authentication.kubernetes.io/{kind}-{field}": [value]
            for kind, part in (("pod", bounds.pod), ("node", bounds.node))
            if part
            for field, value in (("name", part.name), ("uid", part.uid))
            if value
        }
        if name := token.claims.get("jti"):
            extra[CREDENTIAL_ID] = [f"JTI={name}"]
        account = bounds.serviceaccount
        caller = _caller(token, bounds.namespace, account.name, account.uid, extra)
        starts = max(token.moment("nbf") or 0, token.moment("iat") or 0) - _LEEWAY
        ends = float("inf") if (expiry := token.moment("exp")) is None else expiry + _LEEWAY
        owners = [
            (plural, namespace, part.name, partial(_is_alive, part.uid))
            for plural, namespace, part in (
                ("secrets", bounds.namespace, bounds.secret),
                ("pods", bounds.namespace, bounds.pod),
                ("nodes", "", None if bounds.pod else bounds.node),
            )
            if part
        ]

        async def still_valid() -> None:
            if not starts <= (now := time.time()) <= ends:
                state = "has expired" if now > ends else "is not valid yet"
                raise Refused(f"service account token {state}")
            await self._live_account(bounds.namespace, account.name, account.uid)
            for owner in owners:
                if await self._lookups.find(*owner) is None:
                    raise Refused("service account token has been invalidated")
            if bounds.warnafter and (late := int(now - bounds.warnafter)) > 0:
                note = f"subject: {caller.user.name}, seconds after warning threshold: {late}"
                notes.annotate("authentication.k8s.io/stale-token", note)

        return _Signed(caller, still_valid)

    def _legacy(self, token: jwt.Token) -> _Signed:
        claims = _read(token.claims, _Legacy)
        caller = _caller(token, claims.namespace, claims.name, claims.uid, {})
        if claims.sub != caller.user.name or not (claims.secret and claims.uid):
            raise Refused("the service account token's claims are incomplete or disagree")

        def holds_token(secret: Object) -> bool:
            same = hmac.compare_digest(secret_text(secret, "token").encode(), token.text.encode())
            return same and not secret["metadata"].get("deletionTimestamp")

        async def still_valid() -> None:
            if not self._look_up_legacy:
                return
            place = ("secrets", claims.namespace, claims.secret)
            secret = await self._lookups.find(*place, holds_token)
            account = await self._live_account(claims.namespace, claims.name, claims.uid)
            if secret is None or account["metadata"]["deletionTimestamp"]:
                raise Refused("service account token has been invalidated")
            self._track_use(secret, generated=claims.secret in account["secrets"])

        return _Signed(caller, still_valid)

    def _track_use(self, secret: Object, generated: bool) -> None:
        """The controller manager retires tokens by these labels, so a used one must be marked."""
        metadata, today = secret["metadata"], datetime.now(UTC).date().isoformat()
        labels = metadata.get("labels") or {}
        if labels.get(_LAST_USED) != today and not self._marked.get(metadata["uid"]):
            self._marked.put(metadata["uid"], True, 10)
            marked = clone(secret)
            marked["metadata"]["labels"] = labels | {_LAST_USED: today}
            detach(self._store(marked))
        if labels.get(_INVALID_SINCE):
            place = f"{metadata['name']}/{metadata['namespace']}"
            notes.annotate(f"{_LEGACY_NOTE}-invalidated", place)
            raise Refused(f"the token is retired; remove its Secret's {_INVALID_SINCE} label")
        if generated:
            notes.warn("this token was generated into a Secret; use a TokenRequest instead")
        origin = "autogenerated" if generated else "manual"
        notes.annotate(f"{_LEGACY_NOTE}-{origin}-secret", metadata["name"])

    async def _store(self, secret: Object) -> None:
        try:
            await self._registry.update(core("secrets"), secret)
        except ApiError as error:
            log.warning("could not mark a legacy token as used", extra={"code": error.code})
