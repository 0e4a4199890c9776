"""Arguments that several commands share."""

import argparse
from pathlib import Path

from kubestage import STAGES
from kubestage.cli import sentence
from kubestage.local.state import ClusterDir

MOST_REPLICAS = 32


def command_parser(command: str, epilog: str | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"kubestage {command}",
        description=sentence(command),
        epilog=epilog,
        allow_abbrev=False,
    )
    parser.add_argument(
        "--dir",
        type=lambda text: ClusterDir(Path(text).expanduser().absolute()),
        default=".kubestage",
        help="where the cluster keeps its keys, data and logs (default: %(default)s)",
    )
    return parser


def replica_count(text: str) -> tuple[str, int]:
    stage, _, count = text.partition("=")
    if stage not in STAGES:
        raise argparse.ArgumentTypeError(f"{stage!r} is not one of {', '.join(STAGES)}")
    if not count.isdecimal() or not 1 <= int(count) <= MOST_REPLICAS:
        raise argparse.ArgumentTypeError(f"{text!r}: write {stage}=N, from 1 to {MOST_REPLICAS}")
    return stage, int(count)
