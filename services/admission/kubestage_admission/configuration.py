"""`--admission-control-config-file`: each plugin's settings, inline or in a file of their own."""

from pathlib import Path
from typing import Any, Literal, TypeVar

from kubestage import configfile
from kubestage.api.objects import Object
from kubestage.configfile import ConfigError, Section
from kubestage.flags import FlagError
from kubestage_admission.flags import CONFIG_FILE

T = TypeVar("T")

# These two also take a file that holds nothing but their own settings, under these keys.
_BARE_KEYS = {
    "imagePolicy": "ImagePolicyWebhook",
    "podNodeSelectorPluginConfig": "PodNodeSelector",
}


class _Entry(Section):
    name: str
    path: str = ""
    configuration: Object | None = None


class _File(Section):
    api_version: Literal["apiserver.config.k8s.io/v1", "apiserver.k8s.io/v1alpha1"]
    kind: Literal["AdmissionConfiguration"]
    plugins: tuple[_Entry, ...] = ()


class Configuration:
    def __init__(self, path: str) -> None:
        self.path = path
        self.entries: dict[str, _Entry] = {}
        for entry in _entries(configfile.load(path), path) if path else ():
            if self.entries.setdefault(entry.name, entry) is not entry:
                raise ConfigError(path, f"{entry.name} is configured twice", "plugins")

    def of(self, plugin: str, shape: type[T]) -> T | None:
        entry = self.entries.get(plugin)
        if entry and entry.configuration is not None:
            place = f"plugins[{plugin}].configuration"
            return configfile.convert(entry.configuration, shape, self.path, place)
        return configfile.read(self.file(entry.path), shape) if entry and entry.path else None

    def required(self, plugin: str, shape: type[T]) -> T:
        if (settings := self.of(plugin, shape)) is None:
            raise FlagError(f"{plugin} needs settings in the file that --{CONFIG_FILE.name} names")
        return settings

    def file(self, named: str) -> Path:
        return configfile.beside(self.path, named)


def _entries(document: Any, path: str) -> tuple[_Entry, ...]:
    if isinstance(document, dict) and document and document.keys() <= _BARE_KEYS.keys():
        return tuple(_Entry(_BARE_KEYS[key], "", {key: part}) for key, part in document.items())
    return configfile.convert(document, _File, path).plugins
