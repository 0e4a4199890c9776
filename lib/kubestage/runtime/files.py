"""The limit on open files, which bounds connections. Most systems start a process at 1,024."""

import resource
from contextlib import suppress

_ENOUGH = 1 << 20
# The most that macOS grants for certain, though it calls its hard limit unlimited.
_PORTABLE = 10_240


def open_files_limit() -> int:
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _ENOUGH if soft == resource.RLIM_INFINITY else soft


def raise_open_files_limit() -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    most = _ENOUGH if hard == resource.RLIM_INFINITY else min(hard, _ENOUGH)
    for wanted in (min(most, _PORTABLE), most):
        if wanted > open_files_limit():
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
