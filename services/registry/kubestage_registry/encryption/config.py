"""The EncryptionConfiguration file. No message here quotes a key."""

import base64
from collections.abc import Iterator
from typing import Literal

from kubestage import configfile
from kubestage.api.duration import parse_duration
from kubestage.configfile import ConfigError, Section
from kubestage_registry.encryption.local import KEY_TYPES

_PROVIDER_TYPES = (*KEY_TYPES, "kms", "identity")
_NOT_SERVED = ("apiserveripinfo", "serviceipallocations", "servicenodeportallocations")


class KeySection(Section):
    name: str
    secret: str

    def __post_init__(self) -> None:
        if not self.name:
            raise ValueError("the key needs a name")
        try:
            self.decoded()
        except ValueError:
            raise ValueError("the secret is not base64") from None

    def decoded(self) -> bytes:
        return base64.b64decode("".join(self.secret.split()), validate=True)


class KeysSection(Section):
    keys: tuple[KeySection, ...] = ()

    def __post_init__(self) -> None:
        if not self.keys:
            raise ValueError("at least one key is needed")


class KmsSection(Section):
    name: str
    endpoint: str
    api_version: str = "v1"
    timeout: str = "3s"
    cachesize: int | None = None

    def __post_init__(self) -> None:
        if self.api_version != "v2":
            raise ValueError(f"KMS {self.api_version} is not supported: set apiVersion to v2")
        if self.cachesize is not None:
            raise ValueError("cachesize is not a setting of KMS v2")
        if not self.name or ":" in self.name:
            raise ValueError("the provider needs a name, without a colon")
        if not self.endpoint.startswith("unix:///") or self.endpoint == "unix:///":
            raise ValueError(f"the endpoint {self.endpoint!r} is not unix:///PATH")
        if self.seconds <= 0:
            raise ValueError("the timeout must be more than zero")

    @property
    def seconds(self) -> float:
        return parse_duration(self.timeout)

    @property
    def target(self) -> str:
        """The endpoint, as gRPC writes it."""
        return self.endpoint.replace("unix:///@", "unix-abstract:", 1)


class ProviderSection(Section):
    aesgcm: KeysSection | None = None
    aescbc: KeysSection | None = None
    secretbox: KeysSection | None = None
    kms: KmsSection | None = None
    identity: Section | None = None

    def __post_init__(self) -> None:
        if sum(getattr(self, name) is not None for name in _PROVIDER_TYPES) != 1:
            types = ", ".join(_PROVIDER_TYPES)
            raise ValueError(f"a provider is exactly one of {types} (written `identity: {{}}`)")
        for kind, key in self.named_keys():
            if (size := len(key.decoded())) not in KEY_TYPES[kind].sizes:
                wanted = " or ".join(map(str, KEY_TYPES[kind].sizes))
                raise ValueError(f"the {kind} key {key.name!r} has {size} bytes, not {wanted}")

    def named_keys(self) -> Iterator[tuple[str, KeySection]]:
        for kind in KEY_TYPES:
            if section := getattr(self, kind):
                yield from ((kind, key) for key in section.keys)


class RuleSection(Section):
    resources: tuple[str, ...] = ()
    providers: tuple[ProviderSection, ...] = ()

    def __post_init__(self) -> None:
        if not (self.resources and self.providers):
            raise ValueError("at least one resource and one provider are needed")


class _File(Section):
    api_version: Literal["apiserver.config.k8s.io/v1", "v1"]
    kind: Literal["EncryptionConfiguration", "EncryptionConfig"]
    resources: tuple[RuleSection, ...] = ()

    def __post_init__(self) -> None:
        if not self.resources:
            raise ValueError("resources: at least one entry is needed")


def group_and_resource(name: str) -> tuple[str, str]:
    resource, _, group = name.partition(".")
    return group, resource


def read_rules(path: str) -> tuple[RuleSection, ...]:
    rules = configfile.read(path, _File).resources
    earlier: list[str] = []
    plugins: set[str] = set()
    for index, rule in enumerate(rules):
        for position, name in enumerate(rule.resources):
            if why := _wrong_name(name) or _overlap(name, rule.resources, earlier):
                raise ConfigError(path, why, f"resources[{index}].resources[{position}]")
        earlier += rule.resources
        for position, provider in enumerate(rule.providers):
            if provider.kms and provider.kms.name in plugins:
                why = f"another KMS provider is named {provider.kms.name!r}"
                raise ConfigError(path, why, f"resources[{index}].providers[{position}].kms")
            if provider.kms:
                plugins.add(provider.kms.name)
    return rules


def _wrong_name(name: str) -> str | None:
    group, resource = group_and_resource(name)
    if not resource or name != "".join(name.lower().split()) or "/" in name:
        return f"{name!r} is not RESOURCE or RESOURCE.GROUP in lower case"
    if name == "*":
        return "write '*.' for the core group, or '*.*' for everything"
    if group == "*" and resource != "*":
        return f"{name!r}: a resource cannot be named across all groups"
    if group == "events.k8s.io":
        return "events are stored in the core group: write 'events'"
    if group == "extensions" or name in _NOT_SERVED:
        return f"{name!r} is not a resource that is served"
    return None


def _overlap(name: str, beside: tuple[str, ...], earlier: list[str]) -> str | None:
    if beside.count(name) > 1:
        return f"{name!r} is listed twice"
    for wildcard in ("*.*", f"*.{group_and_resource(name)[0]}"):
        if wildcard in earlier:
            return f"{name!r} is hidden by the earlier {wildcard!r}"
        if wildcard in beside and wildcard != name:
            return f"{name!r} overlaps {wildcard!r} in the same list"
    return None
