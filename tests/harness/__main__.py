"""Keep the session's servers running between pytest runs.

python -m tests.harness DIR [kubestage] [reference]    # until Ctrl-C
TEST_SERVERS=DIR pytest ...
"""

import signal
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.harness.launch import STARTERS

if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(STARTERS):
        sys.exit(__doc__)
    directory = Path(sys.argv[1]).absolute()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        for name in sys.argv[2:] or STARTERS:
            print(stack.enter_context(STARTERS[name](directory / name)), flush=True)
        print(f"export TEST_SERVERS={directory}", flush=True)
        while True:
            signal.pause()
