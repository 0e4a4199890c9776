"""Carries on in the background once start-up has succeeded."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path


def detach(work: Callable[[Callable[[], None]], None], log: Path) -> int:
    """Run `work` in a child, which shares the terminal until it calls its argument.

    The parent returns then, or when the child fails, with the exit status to give.
    """
    sys.stdout.flush()
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        os.close(reader)
        os.setsid()
        work(lambda: _leave_terminal(log, writer))
        return 0
    os.close(writer)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if os.read(reader, 1):
            return 0
    except KeyboardInterrupt:
        os.kill(child, signal.SIGTERM)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) or 1


def _leave_terminal(log: Path, writer: int) -> None:
    with log.open("ab") as output, Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    os.write(writer, b"ready")
    os.close(writer)
