"""kubestage serve"""

import sys
from collections.abc import Sequence

from kubestage.pki.directory import STAGES
from kubestage.runtime import serve


def main(argv: Sequence[str]) -> int:
    if argv and argv[0] in STAGES:
        return serve(argv[0], argv[1:])
    asked = list(argv) in (["-h"], ["--help"])
    print(
        f"usage: kubestage serve {'|'.join(STAGES)} [--help] [flags]",
        file=sys.stdout if asked else sys.stderr,
    )
    return 0 if asked else 2
