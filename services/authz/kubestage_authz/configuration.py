"""Builds the chain, from `--authorization-mode` or from an AuthorizationConfiguration file."""

from collections.abc import Callable
from typing import Literal, get_args

import msgspec

from kubestage import cel, configfile
from kubestage.api import names
from kubestage.api.duration import parse_duration
from kubestage.configfile import ConfigError, Section
from kubestage.flags import FlagError
from kubestage.reloading import Reloading
from kubestage.requiring import require
from kubestage.reviews import Reviewer
from kubestage.runtime import Context
from kubestage.webhooks import EgressSelector, Kubeconfig, WebhookClient
from kubestage_authz import flags
from kubestage_authz.abac import Abac
from kubestage_authz.chain import AlwaysAllow, AlwaysDeny, Authorizer, Chain
from kubestage_authz.node import NodeAuthorizer
from kubestage_authz.rbac import Rbac
from kubestage_authz.webhook import CONDITIONS, Webhook

Mode = Literal["AlwaysAllow", "AlwaysDeny", "ABAC", "Webhook", "RBAC", "Node"]
_LONGEST_TIMEOUT = 30.0


class _Connection(Section, frozen=True):
    type: Literal["KubeConfigFile"]
    kube_config_file: str


class _Condition(Section, frozen=True):
    expression: str


class _Webhook(Section, frozen=True):
    timeout: str
    subject_access_review_version: Literal["v1", "v1beta1"]
    failure_policy: Literal["NoOpinion", "Deny"]
    connection_info: _Connection
    allowed_ttl: str = msgspec.field(default="5m", name="authorizedTTL")
    refused_ttl: str = msgspec.field(default="30s", name="unauthorizedTTL")
    cache_authorized_requests: bool = True
    cache_unauthorized_requests: bool = True
    match_condition_subject_access_review_version: Literal["", "v1"] = ""
    match_conditions: tuple[_Condition, ...] = ()

    def __post_init__(self) -> None:
        in_range = 0 < parse_duration(self.timeout) <= _LONGEST_TIMEOUT
        require(in_range, "timeout must be above 0 and at most 30s")
        lifetimes = map(parse_duration, (self.allowed_ttl, self.refused_ttl))
        require(min(lifetimes) >= 0, "a TTL may not be negative")
        require(len(self.match_conditions) <= 64, "there may be at most 64 matchConditions")
        require(
            self.match_condition_subject_access_review_version or not self.match_conditions,
            "matchConditions need matchConditionSubjectAccessReviewVersion",
        )


class _Authorizer(Section, frozen=True):
    type: Mode
    name: str
    webhook: _Webhook | None = None

    def __post_init__(self) -> None:
        require(not names.dns_subdomain(self.name), "name must be a lower-case DNS subdomain")
        is_webhook = self.type == "Webhook"
        require(is_webhook == (self.webhook is not None), "webhook goes with type: Webhook")


class _File(Section, frozen=True):
    api_version: Literal[
        "apiserver.config.k8s.io/v1",
        "apiserver.config.k8s.io/v1beta1",
        "apiserver.config.k8s.io/v1alpha1",
    ]
    kind: Literal["AuthorizationConfiguration"]
    authorizers: tuple[_Authorizer, ...]

    def __post_init__(self) -> None:
        require(self.authorizers, "authorizers may not be empty")
        named = [each.name for each in self.authorizers]
        require(len(set(named)) == len(named), "two authorizers have one name")
        types = [each.type for each in self.authorizers if each.type != "Webhook"]
        require(len(set(types)) == len(types), "only type: Webhook may be given twice")


class Builder:
    def __init__(self, context: Context, rbac: Rbac) -> None:
        self._context = context
        self._settings = context.settings
        self._rbac = rbac
        self._client = WebhookClient(egress=EgressSelector.of(context.settings))
        self._built_in: dict[str, Authorizer] | None = None
        context.on_stop(self._client.close)

    def build(self) -> Callable[[], Chain]:
        """What gives the current chain."""
        if not (path := self._settings[flags.CONFIG]):
            chain = self._from_flags()
            return lambda: chain
        if flags.MODES in self._settings or flags.WEBHOOK in self._settings:
            raise FlagError(
                "--authorization-config cannot be used with --authorization-mode "
                "or --authorization-webhook-config-file"
            )
        file = Reloading(self._context, path, self._from_file).counted_as("authorization")
        return lambda: file.value

    def _make(self, mode: str) -> Authorizer:
        match mode:
            case "RBAC":
                return self._rbac
            case "Node":
                return NodeAuthorizer(self._context)
            case "ABAC":
                if not (path := self._settings[flags.POLICY_FILE]):
                    raise FlagError("the ABAC authorizer needs --authorization-policy-file")
                return Abac(path)
            case "AlwaysAllow":
                return AlwaysAllow()
            case "AlwaysDeny":
                return AlwaysDeny()
        raise FlagError(f"--authorization-mode: {mode!r} is not one of {', '.join(get_args(Mode))}")

    def _reviewer(self, kubeconfig: str, version: str, timeout: float) -> Reviewer:
        endpoint, api_version = Kubeconfig(kubeconfig).endpoint(), f"authorization.k8s.io/{version}"
        return Reviewer(self._client, endpoint, api_version, "SubjectAccessReview", timeout)

    def _from_flags(self) -> Chain:
        settings, modes = self._settings, self._settings[flags.MODES]
        if not modes or len(set(modes)) < len(modes):
            raise FlagError("--authorization-mode needs at least one mode, and each only once")
        for mode, flag in (("Webhook", flags.WEBHOOK), ("ABAC", flags.POLICY_FILE)):
            if (mode in modes) != bool(settings[flag]):
                raise FlagError(f"--authorization-mode={mode} and --{flag.name} need each other")

        def webhook() -> Webhook:
            kubeconfig, version = settings[flags.WEBHOOK], settings[flags.WEBHOOK_VERSION]
            reviewer = self._reviewer(kubeconfig, version, _LONGEST_TIMEOUT)
            return Webhook(reviewer, settings[flags.ALLOWED_TTL], settings[flags.REFUSED_TTL])

        return Chain({mode: webhook() if mode == "Webhook" else self._make(mode) for mode in modes})

    def _from_file(self, path: str) -> Chain:
        authorizers = configfile.read(path, _File).authorizers
        modes = {each.type for each in authorizers} - {"Webhook"}
        if self._built_in is None:
            self._built_in = {mode: self._make(mode) for mode in modes}
        elif modes != self._built_in.keys():
            raise ConfigError(path, "only webhooks may be added or removed without a restart")
        chain: dict[str, Authorizer] = {}
        for index, each in enumerate(authorizers):
            try:
                webhook = each.webhook and self._webhook(each.webhook, path)
            except cel.CompileError as error:
                place = f"authorizers[{index}].webhook.matchConditions"
                raise ConfigError(path, str(error), place) from None
            chain[each.name] = webhook or self._built_in[each.type]
        return Chain(chain)

    def _webhook(self, config: _Webhook, path: str) -> Webhook:
        kubeconfig = str(configfile.beside(path, config.connection_info.kube_config_file))
        version, timeout = config.subject_access_review_version, parse_duration(config.timeout)
        return Webhook(
            self._reviewer(kubeconfig, version, timeout),
            (parse_duration(config.allowed_ttl) or 300) if config.cache_authorized_requests else 0,
            (parse_duration(config.refused_ttl) or 30) if config.cache_unauthorized_requests else 0,
            config.failure_policy == "Deny",
            [CONDITIONS.compile(each.expression, (cel.BOOL,)) for each in config.match_conditions],
        )
