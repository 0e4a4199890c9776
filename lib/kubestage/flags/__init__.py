"""Flags, read as kube-apiserver reads them.

A stage takes the flags that `FLAGS` lists in its `flags` module, which must be quick to import,
and those of `common`. Two stages may list the same name.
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
