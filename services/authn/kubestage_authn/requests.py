"""Finds a request's credentials, and tries them in the order that kube-apiserver does."""

import base64
import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from kubestage import notes
from kubestage.api.errors import unauthorized
from kubestage.api.users import new_user
from kubestage.pb.authn_pb2 import Credentials, Header, Identity
from kubestage.reloading import Reloading
from kubestage_authn.callers import ANONYMOUS, UNAUTHENTICATED, Caller, Refused
from kubestage_authn.certificates import Authorities
from kubestage_authn.frontproxy import FrontProxy
from kubestage_authn.tokens import Tokens
from kubestage_authn.tokens.issuers import unknown_issuer

log = logging.getLogger(__name__)

_PROTOCOL_PREFIX = "base64url.bearer.authorization.k8s.io."
_NOBODY = Caller(new_user(ANONYMOUS, groups=[UNAUTHENTICATED]), "anonymous")


def _bearer_token(headers: Sequence[Header]) -> str:
    for header in headers:
        if header.name == "authorization":
            scheme, _, rest = header.value.strip().partition(" ")
            if scheme.lower() != "bearer":
                break
            if rest.startswith(" "):
                notes.warn("the Authorization header has more than one space before its token")
            return rest.partition(" ")[0]
    return ""


def _websocket_token(headers: Sequence[Header]) -> str:
    """Browsers cannot set headers on a WebSocket, so its token comes as a subprotocol."""
    offers = (each.value for each in headers if each.name == "sec-websocket-protocol")
    protocols = [protocol.strip() for offer in offers for protocol in offer.split(",")]
    tokens = [each for each in protocols if each.startswith(_PROTOCOL_PREFIX)]
    if not tokens:
        return ""
    if len(tokens) > 1 or len(protocols) == 1:
        raise Refused("a WebSocket needs one token, and another subprotocol beside it")
    encoded = tokens[0].removeprefix(_PROTOCOL_PREFIX)
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), "-_", validate=True).decode()
    except ValueError:
        raise Refused("the WebSocket's token is not text in base64url") from None


@dataclass(frozen=True)
class Requests:
    front_proxy: FrontProxy | None
    client_authorities: Reloading[Authorities] | None
    tokens: Tokens
    allows_anonymous: Callable[[str], bool]
    issuers: Callable[[], Collection[str]] = tuple
    """Whose JWTs an authenticator knows."""

    async def authenticate(self, credentials: Credentials) -> Identity:
        problems: list[str] = []
        headers = list(credentials.headers)
        caller = None
        if credentials.certificates:
            caller = self._by_certificate(tuple(credentials.certificates), headers, problems)
        if caller is None:
            caller = await self._by_token(headers, problems)
        if caller is None:
            # A wrong credential never falls back to anonymous.
            if problems or not self.allows_anonymous(credentials.path):
                if problems:
                    log.info("not authenticated", extra={"problems": problems})
                notes.finding("authn", "refused", problems=problems or ["no credentials"])
                raise unauthorized()
            caller = _NOBODY
        notes.finding("authn", "user", authenticator=caller.authenticator, name=caller.user.name)
        identity = Identity(user=caller.user, authenticator=caller.authenticator)
        if self.front_proxy is not None:
            for header in headers:
                if self.front_proxy.owns(header.name):
                    identity.identity_headers.append(header.name)
        return identity

    def _by_certificate(
        self, chain: tuple[bytes, ...], headers: Sequence[Header], problems: list[str]
    ) -> Caller | None:
        if self.front_proxy is not None:
            try:
                if caller := self.front_proxy.authenticate(chain, headers):
                    return caller
            except Refused as refusal:
                problems.append(f"as a front proxy: {refusal}")
        if self.client_authorities is not None:
            try:
                caller = self.client_authorities.value.verify(chain)
                return caller if caller.user.name else None
            except Refused as refusal:
                problems.append(str(refusal))
        return None

    async def _by_token(self, headers: Sequence[Header], problems: list[str]) -> Caller | None:
        for find in (_bearer_token, _websocket_token):
            token = ""
            try:
                if token := find(headers):
                    return await self.tokens.authenticate(token)
            except Refused as refusal:
                problems += str(refusal), *unknown_issuer(token, self.issuers())
        return None
