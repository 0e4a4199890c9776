"""A full disk, as nearly as a process without root can have one."""

import resource
from contextlib import contextmanager


@contextmanager
def files_limited_to(size):
    """A write across that offset is cut short by the kernel, and the next one fails."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
