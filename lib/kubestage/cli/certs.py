"""kubestage certs"""

import argparse
import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import yaml

from kubestage.cli import sentence
from kubestage.local import LocalError
from kubestage.pki import ClusterPki, PkiError
from kubestage.pki.deployment import Deployment, manifest_hosts
from kubestage.pki.files import replace_file

_RENEWAL_CHECK = 3600.0


def main(argv: Sequence[str]) -> int:
    arguments = _parser().parse_args(argv)
    if not arguments.keep_renewing:
        _run(arguments, renew=arguments.renew)
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        _run(arguments, renew=arguments.renew)
        while True:
            time.sleep(_RENEWAL_CHECK)
            _run(arguments, renew=False)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kubestage certs",
        description=sentence("certs"),
        epilog="Run again, it renews the certificates that have used two thirds of their year.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--dir", type=Path, required=True, help="holds a folder of keys for each container")
    for flag, whom in (("host", "the gateways"), ("etcd-host", "etcd"), ("nats-host", "NATS")):
        add(
            f"--{flag}",
            metavar="HOST",
            action="append",
            default=[],
            help=f"a name or an address of {whom}; may be repeated",
        )
    add(
        "--kubeconfig",
        type=Path,
        metavar="FILE",
        help="where to write the administrator's kubeconfig (default: in --dir)",
    )
    add(
        "--server",
        metavar="URL",
        default="https://127.0.0.1:6443",
        help="the server in that kubeconfig (default: %(default)s)",
    )
    add(
        "--controllers-server",
        metavar="URL",
        help="also make the controllers' keys and kubeconfigs, for this server",
    )
    add("--secrets", metavar="NAMESPACE", help="print the Secrets that deploy/k8s needs there")
    add("--owner", type=int, metavar="UID", help="as root, give the containers' keys to this user")
    add("--renew", action="store_true", help="renew every certificate now")
    add("--keep-renewing", action="store_true", help="stay running, and check every hour")
    return parser


def _run(arguments: argparse.Namespace, *, renew: bool) -> None:
    deployment = _deployment(arguments)
    kubeconfig = arguments.kubeconfig or arguments.dir / "kubeconfig"
    try:
        issued = deployment.ensure(renew=renew)
        replace_file(kubeconfig, deployment.kubeconfig("admin", arguments.server), private=True)
        if arguments.controllers_server:
            deployment.equip_controllers(arguments.controllers_server)
        if arguments.owner is not None:
            _hand_over(arguments.dir, arguments.owner, kubeconfig)
    except PkiError as error:
        raise LocalError(str(error)) from error
    except OSError as error:
        raise LocalError(f"cannot write {error.filename}: {error.strerror}") from error
    print(f"Issued {len(issued)} certificates. The kubeconfig is {kubeconfig}", file=sys.stderr)
    if arguments.secrets:
        yaml.safe_dump_all(deployment.secrets(arguments.secrets), sys.stdout)


def _deployment(arguments: argparse.Namespace) -> Deployment:
    hosts = [arguments.host, arguments.etcd_host, arguments.nats_host]
    if arguments.secrets:
        named = manifest_hosts(arguments.secrets)
        hosts = [[*given, *more] for given, more in zip(hosts, named, strict=True)]
    return Deployment(ClusterPki(arguments.dir), *hosts)


def _hand_over(root: Path, owner: int, kubeconfig: Path) -> None:
    for path in root.glob("*/*"):
        if path.parent.name not in ("authorities", "admin"):
            os.chown(path, owner, owner)
    # The folder is mounted from the host, so its owner is the person who will run kubectl.
    folder = kubeconfig.parent.stat()
    os.chown(kubeconfig, folder.st_uid, folder.st_gid)
