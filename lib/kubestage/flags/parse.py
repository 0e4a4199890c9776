"""Finding each stage's flags, and reading a command line against them."""

import difflib
import logging
import os
import pkgutil
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

from kubestage.flags import unsupported
from kubestage.flags.declare import Flag, FlagError, Settings

Flags = Mapping[str, Flag[Any]]

log = logging.getLogger(__name__)


@cache
def stage_packages() -> Mapping[str, str]:
    """Each installed stage's package, by the stage's name."""
    return {point.name: point.value for point in entry_points(group="kubestage.stages")}


@cache
def stage_flags(stage: str) -> Flags:
    packages = stage_packages()
    if stage not in packages:
        raise FlagError(f"there is no stage {stage!r}; the stages are {', '.join(packages)}")
    modules = ("kubestage.flags.common", f"{packages[stage]}.flags")
    return {flag.name: flag for module in modules for flag in _listed_in(module)}


def _listed_in(module_name: str) -> Sequence[Flag[Any]]:
    module = import_module(module_name)
    if hasattr(module, "FLAGS"):
        return list(module.FLAGS)
    # Someone else's stage may only declare them.
    found = [value for value in vars(module).values() if isinstance(value, Flag)]
    for child in pkgutil.iter_modules(getattr(module, "__path__", ())):
        found += _listed_in(f"{module_name}.{child.name}")
    return found


def _unknown(name: str, known: Flags) -> FlagError:
    if name in unsupported.REFUSED:
        return FlagError(f"--{name} is not supported: {unsupported.REFUSED[name]}")
    if owners := [stage for stage in stage_packages() if name in stage_flags(stage)]:
        return FlagError(f"--{name} is a flag of another stage: {', '.join(owners)}")
    close = difflib.get_close_matches(name, list(known), n=1, cutoff=0.8)
    return FlagError(f"unknown flag --{name}" + (f"; did you mean --{close[0]}?" if close else ""))


def _read(argv: Sequence[str], known: Flags) -> dict[str, list[str]]:
    given: dict[str, list[str]] = {}
    words = iter(argv)
    for word in words:
        if not word.startswith("-"):
            raise FlagError(
                f"unexpected argument {word!r}; a switch takes its value as --flag=VALUE"
            )
        name, has_value, value = word.lstrip("-").partition("=")
        name = name.replace("_", "-")
        if name not in known and name not in unsupported.IGNORED:
            raise _unknown(name, known)
        if not has_value:
            is_switch = known[name].is_switch if name in known else name in unsupported.SWITCHES
            if (following := "true" if is_switch else next(words, None)) is None:
                raise FlagError(f"--{name} needs a value")
            value = following
        if name in known:
            given.setdefault(name, []).append(value)
        else:
            log.warning("--%s has no effect: %s", name, unsupported.IGNORED[name])
    return given


def _checked(given: Mapping[str, Sequence[str]], known: Flags) -> Settings:
    settings = Settings(given)
    for flag in known.values():
        settings[flag]
    return settings


def read_settings(
    stage: str, argv: Sequence[str], environment: Mapping[str, str] = os.environ
) -> Settings:
    """A flag that `argv` lacks is taken from `KUBESTAGE_FLAG_NAME`, one value a line."""
    known = stage_flags(stage)
    given = _read(argv, known)
    for name in known:
        if lines := environment.get(f"KUBESTAGE_{name.upper().replace('-', '_')}", "").strip():
            given.setdefault(name, [line.strip() for line in lines.splitlines() if line.strip()])
    return _checked(given, known)


def route(argv: Sequence[str]) -> dict[str, list[str]]:
    """Checks one command line and gives each stage the flags that it takes."""
    stages = {stage: stage_flags(stage) for stage in stage_packages()}
    given = _read(argv, {name: flag for known in stages.values() for name, flag in known.items()})
    for known in stages.values():
        _checked(given, known)
    return {
        stage: [f"--{name}={value}" for name in given if name in known for value in given[name]]
        for stage, known in stages.items()
    }
