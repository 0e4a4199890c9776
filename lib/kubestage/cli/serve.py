"""kubestage serve"""

import sys
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from kubestage import STAGES
from kubestage.cli import sentence
from kubestage.flags import Flag, stage_flags
from kubestage.local import EMBEDDED
from kubestage.runtime import serve

_JOBS = {
    "gateway": "serves HTTPS, runs the handler chain, and fans out watches",
    "authn": "turns credentials into users, and signs service-account tokens",
    "authz": "decides whether a user may make a request",
    "admission": "runs plugins, policies and webhooks on writes",
    "registry": "defaults, validates, stores and caches objects",
    "aggregator-proxy": "reaches extension servers, kubelets and pods",
    EMBEDDED: "runs all six stages in one process",
}


def main(argv: Sequence[str]) -> int:
    wants_help = "-h" in argv or "--help" in argv
    if not argv or argv[0] not in (*STAGES, EMBEDDED):
        print(_usage(), file=sys.stdout if wants_help else sys.stderr)
        return 0 if wants_help else 2
    if wants_help:
        print(_help(argv[0]))
        return 0
    if argv[0] != EMBEDDED:
        return serve(argv[0], argv[1:])
    from kubestage.runtime.embedded import serve_embedded

    return serve_embedded(argv[1:])


def _usage() -> str:
    stages = "\n".join(f"  {stage:18}{job}" for stage, job in _JOBS.items())
    return (
        f"usage: kubestage serve {'|'.join(_JOBS)} [flags]\n\n"
        f"{sentence('serve')}\n\n{stages}\n\n"
        "`kubestage serve STAGE --help` lists a stage's flags."
    )


def _help(stage: str) -> str:
    lines = [
        f"usage: kubestage serve {stage} [flags]",
        "",
        f"It {_JOBS[stage]}.",
        "A flag can also be set in the environment: --admin-address as KUBESTAGE_ADMIN_ADDRESS.",
        "",
    ]
    return "\n".join([*lines, flags_help(stage)])


def flags_help(stage: str, defaults: Mapping[str, str] = {}) -> str:
    lines = []
    stages = STAGES if stage == EMBEDDED else (stage,)
    flags = {name: flag for each in stages for name, flag in stage_flags(each).items()}
    for name, flag in sorted(flags.items()):
        default = defaults.get(name, as_typed(flag) if flag.default else "")
        lines.append(f"  --{name}" + (f"  (default: {default})" if default else ""))
        lines.append(textwrap.indent(textwrap.fill(flag.help, 92), " " * 6))
    return "\n".join(lines)


def as_typed(flag: Flag[Any]) -> str:
    """A flag's default, as it would be written on the command line."""
    match flag.default:
        case bool(value):
            return str(value).lower()
        case int(value) | float(value):
            number = str(value).removesuffix(".0")
            try:
                flag.read([number])
            except ValueError:
                # Only a duration refuses a bare number.
                return f"{number}s"
            return number
        case range(start=start, stop=stop):
            return f"{start}-{stop - 1}"
        case Mapping() as pairs:
            return ",".join(f"{key}={value}" for key, value in pairs.items())
        case tuple(values):
            return ",".join(map(str, values))
    return str(flag.default)
