"""Writes docs/flags.md from the stages' declarations. With --check, only compares."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from kubestage import STAGES
from kubestage.cli.serve import as_typed
from kubestage.flags import Flag, gates, stage_flags, unsupported

TARGET = Path(__file__).resolve().parent.parent / "docs/flags.md"

_INTRODUCTION = """\
# Flags

<!-- Written by `python -m tools.generate_flag_docs`. Do not edit. -->

Flags keep kube-apiserver's names and meanings. `kubestage up` takes them all, and hands each to
the stages that read it. `kubestage serve STAGE` takes that stage's, also from the environment:
`KUBESTAGE_ETCD_SERVERS` stands for `--etcd-servers`. The defaults below are those of `serve`.
"""


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _table(*titles: str) -> str:
    return f"{_row(*titles)}\n|{'---|' * len(titles)}"


def _default(flag: Flag[Any]) -> str:
    return f"`{as_typed(flag)}`" if flag.default or flag.default == 0 else ""


def _flags(declared: Mapping[str, Flag[Any]]) -> Iterator[str]:
    yield _table("Flag", "Default", "Meaning")
    for name, flag in sorted(declared.items()):
        yield _row(f"`--{name}`", _default(flag), flag.help)


def _reasons(reasons: Mapping[str, str]) -> Iterator[str]:
    yield _table("Flags", "Why")
    for reason in dict.fromkeys(reasons.values()):
        yield _row(", ".join(f"`--{name}`" for name in reasons if reasons[name] == reason), reason)


def _lines() -> Iterator[str]:
    stages = {stage: stage_flags(stage) for stage in STAGES}
    shared = {
        name: flag
        for name, flag in stages[STAGES[0]].items()
        if all(declared.get(name) is flag for declared in stages.values())
    }
    yield f"{_INTRODUCTION}\n## Every stage\n"
    yield from _flags(shared)
    for stage, declared in stages.items():
        yield f"\n## {stage}\n"
        yield from _flags({name: flag for name, flag in declared.items() if name not in shared})
    yield "\n## Limits\n\n### Accepted with a notice, and without effect\n"
    yield from _reasons(unsupported.IGNORED)
    yield "\n### Refused\n"
    yield from _reasons(unsupported.REFUSED)
    yield "\n### Feature gates\n"
    yield "Every gate is accepted at its 1.34 default. The other value:\n"
    yield "| Is | For |\n|---|---|"
    locked = set(gates.facts()["locked"]).difference(gates.OF_OTHER_COMPONENTS)
    refused = gates.facts()["defaults"].keys() - {*locked, "AllAlpha", "AllBeta"}
    for fate, names in (
        ("Supported", gates.SUPPORTED),
        ("Accepted, since kube-apiserver never reads the gate", gates.OF_OTHER_COMPONENTS),
        ("Accepted with a notice: it only tunes kube-apiserver's insides", gates.WITHOUT_EFFECT),
        ("Refused by name, since what it switches is not built", refused),
    ):
        yield f"| {fate} | {', '.join(sorted(refused.intersection(names)))} |"
        refused = refused.difference(names)
    yield "\nAny other is locked, as in kube-apiserver. `AllAlpha` and `AllBeta` stand"
    yield "for their gates, so the refused ones must be set back. `--runtime-config` is enough for"
    yield f"{', '.join(gates.FOLLOW_RUNTIME_CONFIG)}, unless the gate is given as false."


def main() -> None:
    text = "\n".join(_lines()) + "\n"
    if "--check" not in sys.argv:
        TARGET.write_text(text)
    elif TARGET.read_text() != text:
        sys.exit(f"{TARGET.name} is out of date; run python -m tools.generate_flag_docs")


if __name__ == "__main__":
    main()
