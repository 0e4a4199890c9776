"""Signs service-account tokens, and publishes the keys that verify them."""

import time
import uuid
from typing import NamedTuple
from urllib.parse import urlsplit

import orjson

from kubestage import notes
from kubestage.api.errors import method_not_allowed, no_such_path
from kubestage.api.objects import Object
from kubestage.configfile import ConfigError
from kubestage.contracts.authn import DISCOVERY_PATH, KEYS_PATH
from kubestage.flags import FlagError, Settings
from kubestage.pb.authn_pb2 import IssuedToken, IssuerDocument, IssuerPath, TokenOrder
from kubestage.reloading import Loaded
from kubestage_authn import flags, jwt

# What the ServiceAccount admission plugin asks for, which marks a token as a mounted one.
_MOUNTED_SECONDS = 3607
_EXTENDED_SECONDS = 365 * 86400


class Keys(NamedTuple):
    signing: jwt.Key | None
    verifying: list[jwt.Key]
    documents: dict[str, IssuerDocument]


class Issuer:
    def __init__(self, settings: Settings) -> None:
        self.names = settings[flags.ISSUERS]
        self.audiences = settings[flags.AUDIENCES] or self.names
        files = (settings[flags.SIGNING_KEY], *settings[flags.KEY_FILES])
        self.loaded = Loaded("the old service-account keys", files, lambda: self._read(settings))
        self._extend = settings[flags.EXTEND_EXPIRATION]
        self._longest = int(settings[flags.MAX_EXPIRATION])
        if self._longest and not 3600 <= self._longest <= 1 << 32:
            raise FlagError("--service-account-max-token-expiration must be from 1h to 2^32s")

    @property
    def keys(self) -> list[jwt.Key]:
        return self.loaded.value.verifying

    def _read(self, settings: Settings) -> Keys:
        signing = _signing_key(settings[flags.SIGNING_KEY])
        keys = [key for path in settings[flags.KEY_FILES] for key in jwt.read_keys(path)]
        if signing is not None:
            if not self.names:
                raise FlagError("--service-account-signing-key-file needs --service-account-issuer")
            keys = keys or [signing]
        return Keys(signing, keys, self._describe(settings, keys) if self.names and keys else {})

    def _describe(self, settings: Settings, verifying: list[jwt.Key]) -> dict[str, IssuerDocument]:
        keys_url, issuer = settings[flags.JWKS_URI], urlsplit(self.names[0])
        if keys_url and not keys_url.startswith("https://"):
            raise FlagError("--service-account-jwks-uri must be an https URL")
        if issuer.scheme != "https" or issuer.query or issuer.fragment:
            return {}
        address = issuer.netloc
        if host := settings[flags.HOSTNAME] or settings[flags.ADVERTISED]:
            host = f"[{host}]" if host.count(":") > 1 else host
            address = host if host.count(":") == 1 else f"{host}:{settings[flags.PORT]}"
        keys = [key.as_dict(private=False) for key in verifying]
        discovery = {
            "issuer": self.names[0],
            "jwks_uri": keys_url or f"https://{address}{KEYS_PATH}",
            "response_types_supported": ["id_token"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": sorted({str(key["alg"]) for key in keys}),
        }
        return {
            DISCOVERY_PATH: IssuerDocument(
                body=orjson.dumps(discovery), content_type="application/json"
            ),
            KEYS_PATH: IssuerDocument(
                body=orjson.dumps({"keys": keys}), content_type="application/jwk-set+json"
            ),
        }

    async def describe(self, wanted: IssuerPath) -> IssuerDocument:
        if (document := self.loaded.value.documents.get(wanted.path)) is None:
            raise no_such_path()
        return document

    async def issue(self, order: TokenOrder) -> IssuedToken:
        if (signing_key := self.loaded.value.signing) is None:
            raise method_not_allowed("tokens need --service-account-signing-key-file")
        audiences, seconds = list(order.audiences or self.audiences), order.seconds
        if order.audiences_only:
            return IssuedToken(audiences=audiences)
        if 0 < self._longest < seconds:
            shortened = f"{seconds} seconds shortened to {self._longest} seconds"
            notes.warn(f"requested expiration of {shortened}")
            seconds = self._longest
        now, name = int(time.time()), str(uuid.uuid4())
        bounds: Object = {"namespace": order.namespace}
        parts = {"pod": order.pod, "secret": order.secret, "node": order.node}
        for claim, part in (*parts.items(), ("serviceaccount", order.service_account)):
            if part.name:
                bounds[claim] = {"name": part.name, **({"uid": part.uid} if part.uid else {})}
        lifetime = seconds
        is_mounted = order.pod.name and seconds == _MOUNTED_SECONDS
        if self._extend and is_mounted and set(audiences) <= set(self.audiences):
            # Some clients never read their token again. Its late use is marked in the audit log.
            bounds["warnafter"], lifetime = now + seconds, _EXTENDED_SECONDS
        claims = {
            "aud": audiences,
            "exp": now + lifetime,
            "iat": now,
            "iss": self.names[0],
            "jti": name,
            "kubernetes.io": bounds,
            "nbf": now,
            "sub": f"system:serviceaccount:{order.namespace}:{order.service_account.name}",
        }
        notes.annotate("authentication.kubernetes.io/issued-credential-id", f"JTI={name}")
        token = jwt.sign(claims, signing_key)
        return IssuedToken(token=token, audiences=audiences, seconds=seconds, expires=now + seconds)


def _signing_key(path: str) -> jwt.Key | None:
    if not path:
        return None
    for key in jwt.read_keys(path):
        if key.is_private:
            return key
    raise ConfigError(path, "the file holds no private key")
