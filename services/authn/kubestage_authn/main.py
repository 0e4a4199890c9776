"""Builds the authenticators that the flags ask for."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kubestage import configfile
from kubestage.contracts.authn import AUTHENTICATE, DESCRIBE_ISSUER, ISSUE_TOKEN, REVIEW_TOKEN
from kubestage.flags import Flag, FlagError, Settings
from kubestage.reloading import Reloading
from kubestage.reviews import Reviewer
from kubestage.runtime import Context
from kubestage.webhooks import EgressSelector, Kubeconfig, WebhookClient
from kubestage_authn import flags, jwt
from kubestage_authn.callers import TokenAuthenticator
from kubestage_authn.certificates import Authorities
from kubestage_authn.configuration import Anonymous, Configuration, Jwt, jwt_from_flags
from kubestage_authn.frontproxy import FrontProxy
from kubestage_authn.issuer import Issuer
from kubestage_authn.lookups import Lookups
from kubestage_authn.requests import Requests
from kubestage_authn.tokens import Tokens
from kubestage_authn.tokens.bootstrap import BootstrapTokens
from kubestage_authn.tokens.file import TokenFile
from kubestage_authn.tokens.oidc import OidcTokens, Provider
from kubestage_authn.tokens.serviceaccounts import ServiceAccountTokens
from kubestage_authn.tokens.webhook import TokenWebhook

log = logging.getLogger(__name__)


class Configured(NamedTuple):
    oidc: OidcTokens
    anonymous: Anonymous | None = None


def _provider(
    config: Jwt, settings: Settings, client: WebhookClient, algorithms: Sequence[str]
) -> Provider:
    if config.issuer.url in settings[flags.ISSUERS]:
        raise ValueError("the issuer is also a --service-account-issuer")
    return Provider(config, client, algorithms)


def read_configuration(path: str, settings: Settings, client: WebhookClient) -> Configured:
    file = configfile.read(path, Configuration)
    if file.anonymous is not None and flags.ANONYMOUS in settings:
        raise configfile.ConfigError(path, "cannot be used with --anonymous-auth", "anonymous")
    providers = []
    for index, config in enumerate(file.jwt):
        try:
            providers.append(_provider(config, settings, client, jwt.ALGORITHMS))
        except ValueError as error:
            raise configfile.ConfigError(path, str(error), f"jwt[{index}]") from None
    return Configured(OidcTokens(providers), file.anonymous)


def _configuration(context: Context, client: WebhookClient) -> Callable[[], Configured]:
    settings = context.settings
    declared = (flag for flag in vars(flags).values() if isinstance(flag, Flag))
    has_oidc_flags = any(flag.name.startswith("oidc-") and flag in settings for flag in declared)
    if path := settings[flags.CONFIG]:
        if has_oidc_flags:
            raise FlagError("--authentication-config cannot be used with the --oidc-* flags")
        file = Reloading(context, path, lambda path: read_configuration(path, settings, client))
        file.counted_as("authentication")
        return lambda: file.value
    providers = []
    if has_oidc_flags:
        algorithms = settings[flags.OIDC_ALGORITHMS]
        if not algorithms or not set(algorithms) <= set(jwt.ALGORITHMS):
            raise FlagError(f"--oidc-signing-algs takes only {', '.join(jwt.ALGORITHMS)}")
        try:
            providers.append(_provider(jwt_from_flags(settings), settings, client, algorithms))
        except ValueError as error:
            raise FlagError(f"the --oidc-* flags: {error}") from None
    fixed = Configured(OidcTokens(providers))
    return lambda: fixed


def _anonymous_by_flags(settings: Settings) -> Anonymous:
    if settings[flags.ANONYMOUS] and "AlwaysAllow" in settings[flags.AUTHORIZATION_MODES]:
        log.warning("anonymous requests are refused, since AlwaysAllow would let them do anything")
        return Anonymous(enabled=False)
    return Anonymous(enabled=settings[flags.ANONYMOUS])


async def start(context: Context) -> None:
    settings = context.settings
    client = WebhookClient(egress=EgressSelector.of(settings))
    context.on_stop(client.close)
    issuer, lookups = Issuer(settings), Lookups(context.registry)
    configured, anonymous = _configuration(context, client), _anonymous_by_flags(settings)

    authenticators: list[TokenAuthenticator] = []
    if path := settings[flags.TOKEN_FILE]:
        authenticators.append(TokenFile(path))
    if issuer.keys:
        context.background("reloading the service-account keys", issuer.loaded.follow)
        authenticators.append(ServiceAccountTokens(context, issuer, lookups))
    if settings[flags.BOOTSTRAP_TOKENS]:
        authenticators.append(BootstrapTokens(lookups))
    authenticators.append(lambda token, audiences: configured().oidc(token, audiences))
    if path := settings[flags.WEBHOOK]:
        version = f"authentication.k8s.io/{settings[flags.WEBHOOK_VERSION]}"
        reviewer = Reviewer(client, Kubeconfig(path).endpoint(), version, "TokenReview")
        authenticators.append(TokenWebhook(reviewer, settings[flags.WEBHOOK_TTL]))
    tokens = Tokens(authenticators, issuer.audiences)

    client_ca = settings[flags.CLIENT_CA]
    requests = Requests(
        FrontProxy(context) if settings[flags.PROXY_CA] else None,
        Reloading(context, client_ca, Authorities) if client_ca else None,
        tokens,
        lambda path: (configured().anonymous or anonymous).allows(path),
        lambda: [*settings[flags.ISSUERS], *configured().oidc.issuers],
    )
    context.handle(AUTHENTICATE, requests.authenticate)
    context.handle(REVIEW_TOKEN, tokens.review)
    context.handle(ISSUE_TOKEN, issuer.issue)
    context.handle(DESCRIBE_ISSUER, issuer.describe)
