"""kubestage scale"""

import time
from collections.abc import Sequence

from kubestage import STAGES
from kubestage.cli.arguments import command_parser, replica_count
from kubestage.local import LocalError
from kubestage.local.processes import answers_ok
from kubestage.local.state import ClusterDir

_TIMEOUT = 180.0


def main(argv: Sequence[str]) -> int:
    parser = command_parser("scale", epilog="Returns once every replica is ready, or has drained.")
    parser.add_argument(
        "counts",
        type=replica_count,
        nargs="+",
        metavar="STAGE=N",
        help=f"a stage is one of {', '.join(STAGES)}",
    )
    arguments = parser.parse_args(argv)
    directory, counts = arguments.dir, dict(arguments.counts)
    if not directory.state()["ready"]:
        raise LocalError(f"the cluster in {directory.root} is still starting, or is stopping")
    pids = [each["pid"] for each in directory.state()["replicas"] if each["stage"] in STAGES]
    if len(set(pids)) == 1:
        raise LocalError(f"the cluster in {directory.root} is embedded: its stages are one process")
    directory.request_scale(counts)
    deadline = time.monotonic() + _TIMEOUT
    for stage, count in counts.items():
        while not _has_settled(directory, stage, count):
            if time.monotonic() > deadline:
                logs = directory.log(stage).parent
                raise LocalError(f"{stage} did not reach {count} ready replicas; see {logs}")
            time.sleep(0.1)
        print(f"{stage}: {count} ready")
    return 0


def _has_settled(directory: ClusterDir, stage: str, count: int) -> bool:
    replicas = [each for each in directory.state()["replicas"] if each["stage"] == stage]
    return len(replicas) == count and all(answers_ok(each["ready_url"]) for each in replicas)
