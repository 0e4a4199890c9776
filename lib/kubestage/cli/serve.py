"""kubestage serve"""

import sys
import textwrap
from collections.abc import Sequence

from kubestage.flags import stage_flags
from kubestage.local.settings import EMBEDDED
from kubestage.pki.directory import STAGES
from kubestage.runtime import serve
from kubestage.runtime.embedded import serve_embedded

_USAGE = f"usage: kubestage serve {'|'.join((*STAGES, EMBEDDED))} [--help] [flags]"


def main(argv: Sequence[str]) -> int:
    wants_help = "-h" in argv or "--help" in argv
    if not argv or argv[0] not in (*STAGES, EMBEDDED):
        print(_USAGE, file=sys.stdout if wants_help else sys.stderr)
        return 0 if wants_help else 2
    if wants_help:
        print(_help(argv[0]))
        return 0
    return serve_embedded(argv[1:]) if argv[0] == EMBEDDED else serve(argv[0], argv[1:])


def _help(stage: str) -> str:
    lines = [
        f"usage: kubestage serve {stage} [flags]",
        "",
        "A flag can also be set in the environment: --admin-address as KUBESTAGE_ADMIN_ADDRESS.",
        "",
    ]
    stages = STAGES if stage == EMBEDDED else (stage,)
    flags = {name: flag for each in stages for name, flag in stage_flags(each).items()}
    for name, flag in sorted(flags.items()):
        default = (
            ",".join(map(str, flag.default)) if isinstance(flag.default, tuple) else flag.default
        )
        lines.append(f"  --{name}" + (f"  (default: {default})" if default else ""))
        lines.append(textwrap.indent(textwrap.fill(flag.help, 92), " " * 6))
    return "\n".join(lines)
