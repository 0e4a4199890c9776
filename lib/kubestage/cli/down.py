"""kubestage down"""

import os
import signal
import time
from collections.abc import Sequence
from contextlib import suppress

from kubestage.cli.arguments import command_parser
from kubestage.local import LocalError


def main(argv: Sequence[str]) -> int:
    directory = command_parser("down").parse_args(argv).dir
    try:
        supervisor = directory.state()["pid"]
    except LocalError:
        print(f"No cluster is running in {directory.root}")
        return 0
    with suppress(ProcessLookupError):
        os.kill(supervisor, signal.SIGTERM)
    # The supervisor kills what does not drain in time, so this ends.
    while directory.is_running():
        time.sleep(0.05)
    print(f"Stopped. The objects are kept in {directory.root}")
    return 0
