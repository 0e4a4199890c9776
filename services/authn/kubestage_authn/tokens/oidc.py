"""Tokens from OpenID Connect issuers."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import orjson
from joserfc.errors import JoseError
from joserfc.jwk import ECKey, RSAKey
from msgspec import structs

from kubestage import offloop
from kubestage.api.objects import Object, dig
from kubestage.contracts.authn import DISCOVERY_PATH
from kubestage.expiring import Expiring
from kubestage.tasks import SharedCheck
from kubestage.webhooks import Credentials, Endpoint, WebhookClient, WebhookError
from kubestage_authn import jwt
from kubestage_authn.callers import Caller, Refused
from kubestage_authn.configuration import Jwt
from kubestage_authn.tokens.claims import ClaimMapper

_FETCH_SECONDS = 10.0
_REFETCH_KEYS_AFTER = 600.0
_REMEMBER = 10.0
_EARLY_LEEWAY = 60
_MOST_SOURCES = 64


def _keys(document: Object) -> Iterator[jwt.Key]:
    """A set may hold keys of other types and uses too."""
    listed = document.get("keys")
    for each in listed if isinstance(listed, list) else ():
        with suppress(JoseError, ValueError, TypeError, KeyError, AttributeError):
            kind = RSAKey if each["kty"] == "RSA" else ECKey
            fields = ("kty", "kid", "n", "e", "crv", "x", "y")
            yield kind.import_key({field: each[field] for field in fields if field in each})


class Provider:
    def __init__(self, config: Jwt, client: WebhookClient, algorithms: Collection[str]) -> None:
        """Raises ValueError."""
        self.issuer = issuer = config.issuer
        self._mapper = ClaimMapper(config)
        self._config = config
        self._sources: Expiring[str, Provider] = Expiring(_MOST_SOURCES)
        self._client = client
        self._algorithms = algorithms
        self._discovery = Endpoint(
            issuer.discovery_url or issuer.url.rstrip("/") + DISCOVERY_PATH,
            issuer.certificate_authority.encode(),
            network=issuer.egress_selector_type or "direct",
        )
        try:
            self._discovery.tls()
        except WebhookError as error:
            raise ValueError(f"issuer.certificateAuthority: {error}") from None
        self._keys: list[jwt.Key] = []
        self._fetched = 0.0
        # Anyone can send a token with an unknown key, so the issuer is asked once a second at most.
        self._refresh = SharedCheck(self._fetch_keys, min_interval=1.0)

    async def _get(self, endpoint: Endpoint) -> Object:
        document = orjson.loads(
            await self._client.send(endpoint, b"", _FETCH_SECONDS, method="GET")
        )
        if not isinstance(document, dict):
            raise ValueError(f"{endpoint.url} is not a JSON object")
        return document

    async def _fetch_keys(self) -> str:
        """What went wrong, if anything. The keys that are known stay in that case."""
        self._fetched = time.monotonic()
        try:
            discovery = await self._get(self._discovery)
            if (named := discovery.get("issuer")) != self.issuer.url:
                raise ValueError(f"the discovery document names another issuer, {named!r:.200}")
            keys_at = replace(self._discovery, url=str(discovery.get("jwks_uri")))
            self._keys = list(_keys(await self._get(keys_at)))
        except (WebhookError, ValueError) as error:
            return f"cannot fetch the keys of {self.issuer.url}: {error}"
        return ""

    def _signed(self, token: jwt.Token) -> bool:
        named = token.header.get("kid")
        keys = (key for key in self._keys if not named or key.kid == named)
        return token.signed_by(keys, self._algorithms)

    async def _verify(self, token: jwt.Token) -> None:
        now = time.time()
        if token.header.get("alg") not in self._algorithms:
            raise Refused("oidc: the token's signature algorithm is not accepted")
        if not any(audience in self.issuer.audiences for audience in token.audiences):
            raise Refused("oidc: the token is for another audience")
        if not (token.moment("nbf") or 0) - _EARLY_LEEWAY <= now < (token.moment("exp") or 0):
            raise Refused("oidc: the token has expired or is not valid yet")
        if not self._signed(token):
            problem = await self._refresh()
            if not self._signed(token):
                raise Refused(f"oidc: {problem or 'the token is not signed by its issuer'}")
        elif time.monotonic() - self._fetched > _REFETCH_KEYS_AFTER:
            self._fetched = time.monotonic()
            self._refresh()

    async def _distributed(self, claims: Object, name: str) -> Object:
        """A claim that the token, which is known to be the issuer's, leaves to another server."""
        if not name or name in claims or (source := dig(claims, "_claim_names", name)) is None:
            return {}
        place = dig(claims, "_claim_sources", str(source))
        if not isinstance(place, dict):
            raise Refused(f"oidc: the token has no _claim_sources entry for {name}")
        # An aggregated claim has no endpoint, and kube-apiserver passes over it too.
        if not (url := place.get("endpoint")):
            return {}
        bearer = f"Bearer {place['access_token']}" if place.get("access_token") else ""
        endpoint = replace(self._discovery, url=str(url), credentials=Credentials(b"", bearer))
        try:
            text = await self._client.send(endpoint, b"", _FETCH_SECONDS, method="GET")
            if (token := jwt.Token.parse(text.decode().strip())) is None:
                raise ValueError("the answer is not a JWT")
            await self._source(str(token.claims.get("iss")))._verify(token)
        except (WebhookError, ValueError) as error:
            raise Refused(f"oidc: could not expand distributed claims: {error}") from None
        if name not in token.claims:
            raise Refused(f"oidc: the distributed claims lack {name}")
        return {name: token.claims[name]}

    def _source(self, url: str) -> "Provider":
        """The issuer of a distributed claim, which is held to this one's audiences."""
        if url == self.issuer.url:
            return self
        if (source := self._sources.get(url)) is None:
            issuer = structs.replace(self.issuer, url=url, discovery_url="")
            issuer.__post_init__()
            source = Provider(
                structs.replace(self._config, issuer=issuer), self._client, self._algorithms
            )
            self._sources.put(url, source, _REFETCH_KEYS_AFTER)
        return source

    async def accept(self, token: jwt.Token) -> Caller:
        await self._verify(token)
        groups = await self._distributed(token.claims, self._config.claim_mappings.groups.claim)
        user = await offloop.run_pure(0, self._mapper.user, token.claims | groups)
        return Caller(user, f"oidc {self.issuer.url}")


class OidcTokens:
    def __init__(self, providers: Sequence[Provider]) -> None:
        self._providers = {provider.issuer.url: provider for provider in providers}
        self.issuers = self._providers.keys()
        self._accepted: Expiring[str, Caller] = Expiring()

    async def __call__(self, text: str, audiences: Sequence[str]) -> Caller | None:
        if caller := self._accepted.get(text):
            return caller
        token = jwt.Token.parse(text)
        if token is None or not (provider := self._providers.get(str(token.claims.get("iss")))):
            return None
        caller = await provider.accept(token)
        self._accepted.put(text, caller, min(_REMEMBER, token.claims["exp"] - time.time()))
        return caller
