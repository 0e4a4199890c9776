"""kubestage up"""

import argparse
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from kubestage.cli.arguments import command_parser, replica_count
from kubestage.flags import FlagError
from kubestage.local import LocalError, programs
from kubestage.local.cluster import Cluster
from kubestage.local.detach import detach
from kubestage.local.processes import ProcessGroup
from kubestage.local.settings import GivenFlags, Settings
from kubestage.pki import PkiError
from kubestage.simulation import MOST_NODES


def main(argv: Sequence[str]) -> int:
    parser = command_parser(
        "up",
        epilog="Any other flag is a kube-apiserver flag, and goes to the stages that take it: "
        "`kubestage serve STAGE --help` lists them.",
    )
    parser.add_argument(
        "--port",
        "--secure-port",
        type=_port,
        default=6443,
        help="the gateways' port; 0 picks a free one (default: %(default)s)",
    )
    parser.add_argument("--detach", action="store_true", help="return once the cluster is ready")
    parser.add_argument(
        "--embedded",
        action="store_true",
        help="run every stage in one process, on SQLite "
        "(the default where etcd or NATS is not installed)",
    )
    parser.add_argument(
        "--scale",
        type=replica_count,
        action="append",
        default=[],
        metavar="STAGE=N",
        help="start N replicas of a stage; may be repeated",
    )
    parser.add_argument(
        "--controllers",
        choices=("kube", "builtin", "none"),
        help="kube runs kube-controller-manager and kube-scheduler; builtin, only "
        "controllers for service accounts, namespaces, dependents, roles and quotas "
        "(default: kube where they are installed, else builtin; none with --etcd-servers)",
    )
    parser.add_argument(
        "--nodes",
        type=_node_count,
        default=0,
        metavar="N",
        help="register N simulated nodes, whose pods become ready though nothing runs",
    )
    arguments, flags = parser.parse_known_args(argv)
    settings = Settings(
        arguments.dir,
        arguments.port,
        dict(arguments.scale),
        arguments.controllers,
        GivenFlags(flags),
        arguments.embedded,
        arguments.nodes,
    )
    if arguments.detach:
        return detach(lambda ready: _run(settings, ready), settings.directory.log("up"))
    _run(settings, lambda: _say("Press Ctrl-C to stop."))
    return 0


def _run(settings: Settings, when_ready: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with settings.directory.claim(), ProcessGroup() as group:
        cluster = Cluster(settings, group, _say)
        try:
            cluster.start()
        except (FlagError, PkiError) as error:
            raise LocalError(str(error)) from error
        try:
            _say(_welcome(settings, cluster))
            when_ready()
            cluster.supervise()
        except KeyboardInterrupt:
            _say("Stopping")
            cluster.stop()


def _welcome(settings: Settings, cluster: Cluster) -> str:
    directory = settings.directory
    lines = ["", f"kubestage is ready at {cluster.url}", ""]
    lines.append(f"  export KUBECONFIG={shlex.quote(str(directory.kubeconfig))}")
    if folders := _missing_from_path():
        lines.append(f"  export PATH={shlex.quote(os.pathsep.join(folders))}{os.pathsep}$PATH")
    lines += ["  kubectl get namespaces", ""]
    if cluster.jaeger_url:
        lines.append(f"Traces: {cluster.jaeger_url}")
    lines.append(f"Logs:   {directory.log('up').parent}")
    lines.append(f"Stop:   kubestage down --dir {shlex.quote(str(directory.root))}")
    return "\n".join(lines)


def _missing_from_path() -> list[str]:
    """`make up` installs these two where the user's shell does not look."""
    homes = {"kubestage": Path(sys.executable).parent, "kubectl": programs.cache_dir() / "bin"}
    return [
        str(folder)
        for name, folder in homes.items()
        if not shutil.which(name) and (folder / name).exists()
    ]


def _say(text: str) -> None:
    # A closed terminal must not stop the cluster from being shut down in order.
    with suppress(OSError):
        print(text, file=sys.stdout, flush=True)


def _node_count(text: str) -> int:
    if not text.isdecimal() or int(text) > MOST_NODES:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to {MOST_NODES}")
    return int(text)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)
