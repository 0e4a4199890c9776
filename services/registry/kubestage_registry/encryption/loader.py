"""Keeps a keyring true to its configuration file and to its KMS plugins."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kubestage.configfile import ConfigError
from kubestage.reloading import Changes
from kubestage_registry.encryption.config import (
    KmsSection,
    RuleSection,
    group_and_resource,
    read_rules,
)
from kubestage_registry.encryption.keyring import IDENTITY, Keyring, Provider, Rules
from kubestage_registry.encryption.kms import KmsPlugin
from kubestage_registry.encryption.local import KEY_TYPES

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
_HEALTHY_PLUGIN_SECONDS = 10.0

Plugins = Mapping[KmsSection, KmsPlugin]


class Loader:
    def __init__(self, path: str, keyring: Keyring) -> None:
        self.plugins: Plugins = {}
        self._path = path
        self._keyring = keyring
        self._changes = Changes("the old encryption configuration", [path])

    async def load(self, patience: float = 0.0) -> None:
        """Raises ConfigError and changes nothing if the file is wrong, or a new plugin is."""
        sections = read_rules(self._path)
        wanted = [each.kms for rule in sections for each in rule.providers if each.kms]
        added = {each: KmsPlugin(each) for each in wanted if each not in self.plugins}
        if problem := await _await_health(added, patience):
            await asyncio.gather(*(plugin.close() for plugin in added.values()))
            raise ConfigError(self._path, problem)
        known = {**self.plugins, **added}
        self.plugins = {each: known.pop(each) for each in wanted}
        self._keyring.use(_rules(sections, self.plugins))
        log.info("loaded the encryption configuration", extra={"path": self._path})
        await asyncio.gather(*(plugin.close() for plugin in known.values()))

    async def follow(self, reloads: bool) -> None:
        asked_at = time.monotonic()
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if reloads:
                with self._changes.loading() as changed:
                    if changed:
                        await self.load()
            if self.problem() or time.monotonic() - asked_at > _HEALTHY_PLUGIN_SECONDS:
                asked_at = time.monotonic()
                await asyncio.gather(*(plugin.refresh() for plugin in self.plugins.values()))

    def problem(self) -> str | None:
        return _problem(self.plugins)

    async def close(self) -> None:
        await asyncio.gather(*(plugin.close() for plugin in self.plugins.values()))


def _problem(plugins: Plugins) -> str | None:
    return next((plugin.problem for plugin in plugins.values() if plugin.problem), None)


async def _await_health(plugins: Plugins, seconds: float) -> str | None:
    give_up = time.monotonic() + seconds
    while True:
        await asyncio.gather(*(plugin.refresh() for plugin in plugins.values()))
        if not (problem := _problem(plugins)) or time.monotonic() > give_up:
            return problem
        await asyncio.sleep(_POLL_SECONDS)


def _rules(sections: Sequence[RuleSection], plugins: Plugins) -> Rules:
    rules: dict[tuple[str, str], list[Provider]] = defaultdict(list)
    for section in sections:
        for name in section.resources:
            rules[group_and_resource(name)] += _providers(section, plugins)
    return rules


def _providers(rule: RuleSection, plugins: Plugins) -> Iterator[Provider]:
    for section in rule.providers:
        if section.kms:
            yield plugins[section.kms]
        elif section.identity is not None:
            yield IDENTITY
        for kind, key in section.named_keys():
            yield KEY_TYPES[kind](key.name, key.decoded())
