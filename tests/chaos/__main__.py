"""Break every part of a replicated cluster in turn under load, then check the history."""

import argparse
import asyncio
import pickle
import shutil
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from tests.chaos.checker import GUARANTEES, violations
from tests.chaos.faults import KINDS, schedule
from tests.chaos.rig import running_rig
from tests.chaos.run import ResendingWorkload, run
from tests.chaos.workload import Workload


async def record(arguments, directory):
    faults = schedule(arguments.seed, arguments.faults, arguments.kinds)
    kind = ResendingWorkload if arguments.plant else Workload
    async with running_rig(directory) as rig:
        return await run(rig, faults, arguments.seed, kind, partial(print, flush=True))


def main():
    parser = argparse.ArgumentParser(prog="make chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--kinds", nargs="+", choices=KINDS, default=KINDS, help="only these faults"
    )
    parser.add_argument("--plant", action="store_true", help="resend writes; the check must fail")
    arguments = parser.parse_args()
    directory = Path(tempfile.mkdtemp(prefix="kubestage-chaos-"))
    print(f"Starting 18 processes; their logs are in {directory / 'logs'}", flush=True)
    history = asyncio.run(record(arguments, directory))

    answers = Counter(each.code or "none" for each in history.operations)
    events = sum(len(watch.events) for watch in history.watches)
    print(f"\n{len(history.operations)} requests, answered {dict(answers.most_common())}")
    print(f"{len(history.log)} changes in etcd, {events} events in {len(history.watches)} watches")
    excused = sum(spell.etcd_elected for spell in history.spells)
    print(f"{len(history.spells)} strains, {excused} not judged because etcd held an election\n")
    found = violations(history)
    for name in GUARANTEES:
        lines = found.get(name, [])
        print(f"{'FAIL' if lines else 'ok  '} {name.replace('_', ' ')}")
        print("".join(f"     {line}\n" for line in lines[:5]), end="")
    if found:
        (directory / "history.pickle").write_bytes(pickle.dumps(history))
        print(f"\nThe history and the logs are kept in {directory}")
        return 1
    shutil.rmtree(directory)
    return 0


if __name__ == "__main__":
    sys.exit(main())
