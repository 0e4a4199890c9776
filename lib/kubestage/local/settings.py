"""What `kubestage up` was asked for."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kubestage.local.state import ClusterDir

SERVICE_RANGE = "10.96.0.0/16"


@dataclass(frozen=True)
class GivenFlags:
    """The user's kube-apiserver flags, to which every default yields."""

    argv: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ)

    def get(self, name: str) -> str | None:
        return next(reversed(self._every(name)), None)

    def _every(self, name: str) -> Sequence[str]:
        values = []
        for index, word in enumerate(self.argv):
            flag, equals, attached = word.partition("=")
            if flag.replace("_", "-") == f"--{name}":
                values.append(attached if equals else "".join(self.argv[index + 1 : index + 2]))
        variable = self.environment.get("KUBESTAGE_" + name.upper().replace("-", "_"))
        return values or ([] if variable is None else [variable])

    def _names(self, name: str) -> list[str]:
        return ",".join(self._every(name)).replace(",", " ").split()

    def restricting_nodes(self) -> dict[str, str]:
        """Adds NodeRestriction to the user's plugins, or a node could write another's pods."""
        plugin = "NodeRestriction"
        if self._every("admission-control") or plugin in self._names("disable-admission-plugins"):
            return {}
        # A flag hides its variable, so the variable's plugins are repeated.
        enabled = [*self._names("enable-admission-plugins"), plugin]
        return {"enable-admission-plugins": ",".join(enabled)}

    def missing_from(self, defaults: Mapping[str, str]) -> dict[str, str]:
        """Those of `defaults` that the user did not set. Given twice, a list flag would grow."""
        missing = {name: value for name, value in defaults.items() if self.get(name) is None}
        if self.get("authorization-config") is not None:
            missing.pop("authorization-mode", None)
        return missing


@dataclass(frozen=True)
class Settings:
    directory: ClusterDir
    port: int
    scale: Mapping[str, int] = field(default_factory=dict)
    controllers: str | None = None
    flags: GivenFlags = field(default_factory=GivenFlags)
    embedded: bool = False
    nodes: int = 0


def as_arguments(flags: Mapping[str, str]) -> list[str]:
    return [f"--{name}={value}" for name, value in flags.items()]
