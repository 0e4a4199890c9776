"""Installs other people's manifests and charts on both servers, and prints what differs."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.conformance.scenarios import Tally
from tests.corpus.comparing import compare
from tests.corpus.projects import projects_in
from tests.harness import start_pair

# So a webhook's Service has no endpoints, and its cluster address is never dialled.
_NO_DIALLING = "--enable-aggregator-routing=true"


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.corpus", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="a project, or a folder of projects")
    parser.add_argument("--examples", type=int, default=2, help="differences to show of each sort")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    return arguments


def main():
    arguments, tally = _arguments(), Tally()
    with (
        tempfile.TemporaryDirectory(prefix="corpus-") as scratch,
        start_pair(scratch, _NO_DIALLING) as pair,
    ):
        for folder in arguments.folders:
            for project in projects_in(folder, scratch):
                compare(project, tally, *pair)
                counts = tally.counts.get(project.name, {})
                held = f"{len(project.objects)} objects, {len(project.suites)} suites"
                print(f"{project.name}: {held}, {counts.get('differ', 0)} differ")
                print(*(f"  left out {why[:200]}\n" for why in project.unread), sep="", end="")
                for line in tally.disagreements_in(project.name, arguments.examples):
                    print(line)
                sys.stdout.flush()
    if not tally.counts:
        sys.exit("no manifest, chart or suite was found")
    print("", *tally.summary(), sep="\n")
    return int(bool(tally.total["differ"]))


sys.exit(main())
