"""Compares kubestage with the reference over generated cases, and prints the agreement."""

import argparse
import os
import signal
import sys
import tempfile
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import cache
from itertools import takewhile
from pathlib import Path

from tests.conformance import families
from tests.conformance.answers import reference_outcomes
from tests.conformance.cases import generate
from tests.conformance.corpus import Examples, load_seeds
from tests.conformance.gates import gates_flag
from tests.conformance.report import Report
from tests.conformance.scenarios import Tally
from tests.conformance.trial import Connections, Trial
from tests.harness import start_kubestage, start_reference
from tests.harness.launch import kept_server

_EVERY_API = "--runtime-config=api/all=true"
# The reference only serves these kinds behind a feature gate. They get a reference of their own,
# since a gate also changes other kinds.
_GATES = {
    "ClusterTrustBundle": "ClusterTrustBundle",
    "MutatingAdmissionPolicy": "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding": "MutatingAdmissionPolicy",
    "PodCertificateRequest": "PodCertificateRequest",
    "StorageVersionMigration": "StorageVersionMigrator",
}
_KINDS_AT_ONCE = 4
_NEEDED_AGREEMENT = 0.999
_EDITS = "edits"


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.conformance", description=__doc__)
    add = parser.add_argument
    add("--kind", action="append", default=[], help="only these kinds (Service,Lease)")
    add("--seeds", action="append", default=[], help="only the seeds in seeds/SEEDS.yaml")
    add(
        "--family",
        action="append",
        default=[],
        choices=(_EDITS, *families.NAMES),
        help="only these",
    )
    add("--scenario", default="", help="only the scenarios whose name holds this text")
    add("--field", default="", help="only the fields whose path holds this text")
    add("--every", type=int, default=1, metavar="N", help="only every Nth case")
    add("--random-seed", type=int, default=0, help="picks the values of sampled fields")
    add("--examples", type=int, default=2, help="disagreements to show for each field")
    add("--fields", type=int, help="fields to show for each kind")
    add(
        "--gates",
        choices=("on", "off", "flipped"),
        help="only the edits, with every changeable gate on, off, or not at its default",
    )
    add("--record", action="store_true", help="only fill the cache of the reference's answers")
    return parser.parse_args()


def _chosen(arguments):
    if arguments.family and _EDITS not in arguments.family:
        return
    seeds = load_seeds()
    examples = Examples(seeds)
    gated = load_seeds("gated") if arguments.gates else []
    kinds = {kind.lower() for given in arguments.kind for kind in given.split(",")}
    if unknown := kinds - {seed.resource.kind.lower() for seed in seeds}:
        sys.exit(f"there is no seed of kind {', '.join(sorted(unknown))}")
    wanted = [seed for seed in seeds + gated if not kinds or seed.resource.kind.lower() in kinds]
    wanted = [seed for seed in wanted if not arguments.seeds or seed.file in arguments.seeds]
    if not wanted:
        sys.exit("no seed matches")
    # Apart, so that each field is explored where its feature is in valid use, too.
    for is_gated in (False, True):
        some = [seed for seed in wanted if (seed in gated) == is_gated]
        for seed, cases in generate(some, examples, arguments.random_seed):
            cases = [case for case in cases if arguments.field in case.field]
            yield seed, cases[:: arguments.every]


def _families(arguments):
    if arguments.kind or arguments.seeds or arguments.field or arguments.record or arguments.gates:
        return
    for name in families.NAMES:
        if name in arguments.family or not arguments.family:
            every = families.scenarios_of(name, arguments.random_seed, 1 / arguments.every)
            yield name, [each for each in every if arguments.scenario in each.name]


def _connector(stack, name, start, *flags):
    """Starts a server when it is first needed, unless `python -m tests.harness` keeps one."""

    starting = threading.Lock()

    @cache
    def connect():
        kept = os.environ.get("TEST_SERVERS")
        server = kept_server(Path(kept) / name) if kept else None
        if server is None:
            print(f"Starting {name}", file=sys.stderr)
            directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="conformance-"))
            server = stack.enter_context(start(directory, _EVERY_API, *flags))
        return stack.enter_context(closing(Connections(server)))

    def connect_once():
        with starting:
            return connect()

    return connect_once


def main():
    arguments, tally, finished = _arguments(), Tally(), False
    report = Report(seeds_may_be_refused=bool(arguments.gates))
    stopping, reporting = threading.Event(), threading.Lock()
    # Stopped early, it still reports on the seeds that it finished.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        flags = [gates_flag(arguments.gates)] if arguments.gates else []
        ours = _connector(stack, f"kubestage{arguments.gates or ''}", start_kubestage, *flags)
        theirs = _connector(stack, f"reference{arguments.gates or ''}", start_reference, *flags)
        gates = ",".join(f"{gate}=true" for gate in sorted(set(_GATES.values())))
        gated = _connector(stack, "gated-reference", start_reference, f"--feature-gates={gates}")

        def try_in_turn(work):
            for seed, cases in takewhile(lambda _: not stopping.is_set(), work):
                if seed.resource.kind in _GATES and arguments.gates == "off":
                    continue
                reference = gated if seed.resource.kind in _GATES and not flags else theirs
                expected = reference_outcomes(seed, cases, reference, *flags)
                actual = expected if arguments.record else Trial(ours(), seed).run(cases)
                with reporting:
                    print(f"{seed.kind} {seed.name}: {len(cases)} cases", file=sys.stderr)
                    for case in cases:
                        report.add(seed, case, actual[case.key], expected[case.key])

        # Seeds of one kind may want the same name, address or port. Other kinds run beside them.
        by_kind = defaultdict(list)
        for seed, cases in _chosen(arguments):
            by_kind[seed.resource.kind].append((seed, cases))
        with ThreadPoolExecutor(_KINDS_AT_ONCE) as pool:
            try:
                list(pool.map(try_in_turn, by_kind.values()))
            finally:
                stopping.set()
        for name, scenarios in _families(arguments):
            print(f"{name}: {len(scenarios)} scenarios", file=sys.stderr)
            tally.run(name, scenarios, ours().server, theirs().server)
        finished = True
    print(*report.disagreements(arguments.examples, arguments.fields), "", sep="\n")
    print(*tally.disagreements(arguments.examples), "", sep="\n")
    if report.counts and not arguments.record:
        print(*report.summary(), sep="\n")
        tally.counts[_EDITS] = report.total
    if not tally.counts:
        return int(not finished)
    print(*tally.summary(), sep="\n")
    total = tally.total
    faults = total["one-sided"] + total["our 500"]
    agrees = not faults and total["differ"] <= total["cases"] * (1 - _NEEDED_AGREEMENT)
    return int(not (finished and agrees))


sys.exit(main())
