"""The AuthenticationConfiguration file, and the `--oidc-*` flags that stand for one."""

from collections.abc import Sequence
from typing import Literal
from urllib.parse import urlsplit

import msgspec

from kubestage import configfile
from kubestage.api import names
from kubestage.configfile import Section
from kubestage.flags import FlagError, Settings
from kubestage.requiring import require
from kubestage_authn import flags


def _distinct(values: Sequence[str], what: str) -> None:
    for value in filter(None, values):
        require(values.count(value) == 1, f"{what} {value!r} is given twice")


def _is_plain_https(url: str) -> bool:
    parts = urlsplit(url)
    more = parts.username or parts.query or parts.fragment
    return parts.scheme == "https" and bool(parts.hostname) and not more


class IssuerSection(Section, frozen=True):
    url: str
    audiences: tuple[str, ...]
    discovery_url: str = msgspec.field(default="", name="discoveryURL")
    certificate_authority: str = ""
    audience_match_policy: Literal["", "MatchAny"] = ""
    egress_selector_type: Literal["", "controlplane", "cluster"] = ""

    def __post_init__(self) -> None:
        for url in (self.url, self.discovery_url or self.url):
            require(_is_plain_https(url), f"{url!r} is not an https URL with no user or query")
        same = self.discovery_url.rstrip("/") == self.url.rstrip("/")
        require(not same, "discoveryURL must differ from url")
        require(self.audiences and all(self.audiences), "audiences must not be empty")
        _distinct(self.audiences, "the audience")
        single = len(self.audiences) == 1
        require(single or self.audience_match_policy, "several audiences need audienceMatchPolicy")


class ClaimRule(Section, frozen=True):
    claim: str = ""
    required_value: str = ""
    expression: str = ""
    message: str = ""

    def __post_init__(self) -> None:
        require(bool(self.claim) != bool(self.expression), "give either claim or expression")
        require(not (self.claim and self.message), "message goes only with expression")
        require(self.claim or not self.required_value, "requiredValue goes only with claim")


class Source(Section, frozen=True):
    claim: str = ""
    expression: str = ""

    def __post_init__(self) -> None:
        require(not (self.claim and self.expression), "give claim or expression, not both")


class PrefixedSource(Source, frozen=True):
    prefix: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not self.claim or self.prefix is not None, 'claim needs a prefix, which may be ""')
        require(not self.expression or self.prefix is None, "prefix goes only with claim")


class Extra(Section, frozen=True):
    key: str
    value_expression: str

    def __post_init__(self) -> None:
        domain, _, path = self.key.partition("/")
        well_formed = path and not names.dns_subdomain(domain) and self.key == self.key.lower()
        require(well_formed, "key must be a lower-case path after a domain: example.com/team")
        reserved = f".{domain}".endswith((".k8s.io", ".kubernetes.io"))
        require(not reserved, "keys under k8s.io and kubernetes.io are reserved")


class Mappings(Section, frozen=True):
    username: PrefixedSource
    groups: PrefixedSource = PrefixedSource()
    uid: Source = Source()
    extra: tuple[Extra, ...] = ()

    def __post_init__(self) -> None:
        require(self.username.claim or self.username.expression, "username has no source")
        _distinct([each.key for each in self.extra], "the extra key")


class UserRule(Section, frozen=True):
    expression: str
    message: str = ""


class Jwt(Section, frozen=True):
    issuer: IssuerSection
    claim_mappings: Mappings
    claim_validation_rules: tuple[ClaimRule, ...] = ()
    user_validation_rules: tuple[UserRule, ...] = ()


class _Path(Section, frozen=True):
    path: str


class Anonymous(Section, frozen=True):
    enabled: bool = False
    conditions: tuple[_Path, ...] = ()

    def __post_init__(self) -> None:
        require(self.enabled or not self.conditions, "conditions need enabled: true")

    def allows(self, path: str) -> bool:
        return self.enabled and (not self.conditions or _Path(path) in self.conditions)


class Configuration(Section, frozen=True):
    api_version: Literal[
        "apiserver.config.k8s.io/v1",
        "apiserver.config.k8s.io/v1beta1",
        "apiserver.config.k8s.io/v1alpha1",
    ]
    kind: Literal["AuthenticationConfiguration"]
    jwt: tuple[Jwt, ...] = ()
    anonymous: Anonymous | None = None

    def __post_init__(self) -> None:
        require(len(self.jwt) <= 64, "jwt may have at most 64 issuers")
        _distinct([each.issuer.url for each in self.jwt], "the issuer")
        _distinct([each.issuer.discovery_url for each in self.jwt], "the discoveryURL")


def jwt_from_flags(settings: Settings) -> Jwt:
    url, client = settings[flags.OIDC_ISSUER], settings[flags.OIDC_CLIENT]
    if not (url and client):
        raise FlagError("the --oidc-* flags need both --oidc-issuer-url and --oidc-client-id")
    claim, prefix = settings[flags.OIDC_USER_CLAIM], settings[flags.OIDC_USER_PREFIX]
    if not prefix and claim != "email":
        prefix = f"{url}#"
    required = (pair.partition("=") for pair in settings[flags.OIDC_REQUIRED])
    authorities = settings[flags.OIDC_CA] and configfile.read_text(settings[flags.OIDC_CA])
    try:
        return Jwt(
            IssuerSection(url, (client,), certificate_authority=authorities),
            Mappings(
                PrefixedSource(claim, prefix="" if prefix == "-" else prefix),
                PrefixedSource(
                    settings[flags.OIDC_GROUPS_CLAIM], prefix=settings[flags.OIDC_GROUPS_PREFIX]
                ),
            ),
            tuple(ClaimRule(key.strip(), value.strip()) for key, _, value in required),
        )
    except ValueError as error:
        raise FlagError(f"the --oidc-* flags: {error}") from None
