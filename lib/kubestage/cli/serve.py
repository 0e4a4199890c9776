"""kubestage serve"""

import sys
import textwrap
from collections.abc import Sequence

from kubestage.flags import stage_flags
from kubestage.pki.directory import STAGES
from kubestage.runtime import serve

_USAGE = f"usage: kubestage serve {'|'.join(STAGES)} [--help] [flags]"


def main(argv: Sequence[str]) -> int:
    wants_help = "-h" in argv or "--help" in argv
    if not argv or argv[0] not in STAGES:
        print(_USAGE, file=sys.stdout if wants_help else sys.stderr)
        return 0 if wants_help else 2
    if wants_help:
        print(_help(argv[0]))
        return 0
    return serve(argv[0], argv[1:])


def _help(stage: str) -> str:
    lines = [
        f"usage: kubestage serve {stage} [flags]",
        "",
        "A flag can also be set in the environment: --admin-address as KUBESTAGE_ADMIN_ADDRESS.",
        "",
    ]
    for name, flag in sorted(stage_flags(stage).items()):
        default = (
            ",".join(map(str, flag.default)) if isinstance(flag.default, tuple) else flag.default
        )
        lines.append(f"  --{name}" + (f"  (default: {default})" if default else ""))
        lines.append(textwrap.indent(textwrap.fill(flag.help, 92), " " * 6))
    return "\n".join(lines)
