"""Flags, read as kube-apiserver reads them.

A stage declares its flags as module-level `Flag` values in its `flags` module (or anywhere in
its `flags` package), which must be quick to import. Two stages may declare the same name.
"""

from kubestage.flags.declare import (
    Flag,
    FlagError,
    Settings,
    boolean,
    choice,
    duration,
    integer,
    number,
    pairs,
    repeated,
    text,
    texts,
)
from kubestage.flags.parse import read_settings, route, stage_flags, stage_packages

__all__ = [
    "Flag",
    "FlagError",
    "Settings",
    "boolean",
    "choice",
    "duration",
    "integer",
    "number",
    "pairs",
    "read_settings",
    "repeated",
    "route",
    "stage_flags",
    "stage_packages",
    "text",
    "texts",
]
