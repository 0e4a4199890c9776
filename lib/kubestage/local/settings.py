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
        value = self.environment.get("KUBESTAGE_" + name.upper().replace("-", "_"))
        for index, word in enumerate(self.argv):
            flag, equals, attached = word.partition("=")
            if flag.replace("_", "-") == f"--{name}":
                value = attached if equals else "".join(self.argv[index + 1 : index + 2])
        return value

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


def as_arguments(flags: Mapping[str, str]) -> list[str]:
    return [f"--{name}={value}" for name, value in flags.items()]
