"""kubestage certs"""

import argparse
import fcntl
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import yaml

from kubestage.cli import sentence
from kubestage.local import LocalError
from kubestage.pki import ClusterPki, PkiError
from kubestage.pki.deployment import AUTHORITIES, MANIFEST_SERVER, Deployment, manifest_hosts
from kubestage.pki.directory import SERVICE_ACCOUNT
from kubestage.pki.files import replace_file
from kubestage.pki.rotation import Rotation

_RENEWAL_CHECK = 3600.0
_STEPS = {
    "trust-new": Rotation.trust_new,
    "use-new": Rotation.use_new,
    "drop-old": Rotation.drop_old,
}
_ROTATED = (*AUTHORITIES, SERVICE_ACCOUNT)
_ACTIONS = f"""With no action it makes whatever is missing, authorities too, and renews what is due.
Each action refuses a directory that lacks an authority:

  renew           renew the certificates that have used two thirds of their year
  new-keys        issue every certificate again, for a new private key
  trust-new NAME  make a new authority or key, trusted beside the old one
  use-new NAME    sign with the new one; the old one stays trusted
  drop-old NAME   stop trusting the old one

NAME is one of: {", ".join(_ROTATED)}."""


def main(argv: Sequence[str]) -> int:
    parser = _parser()
    arguments = parser.parse_intermixed_args(argv)
    if arguments.action in _STEPS and not arguments.name:
        parser.error(f"{arguments.action} needs one of {', '.join(_ROTATED)}")
    if arguments.name and arguments.action not in _STEPS:
        parser.error(f"{arguments.action} takes no name")
    if not arguments.keep_renewing:
        _run(arguments)
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        _run(arguments)
        arguments.action, arguments.name, arguments.renew = "renew", None, False
        while True:
            time.sleep(_RENEWAL_CHECK)
            _run(arguments)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kubestage certs",
        description=sentence("certs"),
        epilog=_ACTIONS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "action",
        nargs="?",
        choices=("renew", "new-keys", *_STEPS),
        metavar="ACTION",
        help="see below",
    )
    add("name", nargs="?", choices=_ROTATED, metavar="NAME", help="what to rotate")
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
        help="the server in the controllers' kubeconfigs; with --secrets, the `api` Service",
    )
    add("--secrets", metavar="NAMESPACE", help="print the Secrets that deploy/k8s needs there")
    add("--owner", type=int, metavar="UID", help="as root, give the containers' keys to this user")
    add("--renew", action="store_true", help="renew every certificate now")
    add("--keep-renewing", action="store_true", help="stay running, and check every hour")
    return parser


def _run(arguments: argparse.Namespace) -> None:
    deployment = _deployment(arguments)
    kubeconfig = arguments.kubeconfig or arguments.dir / "kubeconfig"
    if (missing := ", ".join(deployment.missing())) and arguments.action:
        raise LocalError(
            f"{arguments.dir} lacks the keys of: {missing}. Nothing was changed. "
            f"Check --dir; for a new cluster, leave out `{arguments.action}`"
        )
    try:
        with _alone_in(deployment.pki):
            issued = _update(deployment, arguments, kubeconfig)
    except PkiError as error:
        raise LocalError(str(error)) from error
    except OSError as error:
        raise LocalError(f"cannot write {error.filename}: {error.strerror}") from error
    say = partial(print, file=sys.stderr)
    if missing:
        say(
            f"NEW AUTHORITIES were made in {arguments.dir}: {missing}.\n"
            "A cluster that already exists does not trust them. If you meant to renew its keys,\n"
            "do not use these: check --dir, and run `kubestage certs renew`."
        )
    say(f"Issued {len(issued)} certificates. The kubeconfig is {kubeconfig}")
    for name in _ROTATED:
        if step := Rotation(deployment.pki, name).next_step:
            say(f"{name} is being rotated. Once every holder has its files, run: {step} {name}")
    if arguments.secrets:
        yaml.safe_dump_all(deployment.secrets(arguments.secrets), sys.stdout)


@contextmanager
def _alone_in(pki: ClusterPki) -> Iterator[None]:
    """An hourly renewal must not meet a step of a rotation."""
    pki.authority_stem("").mkdir(parents=True, exist_ok=True)
    with pki.authority_stem(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _update(deployment: Deployment, arguments: argparse.Namespace, kubeconfig: Path) -> list[str]:
    if arguments.name:
        _STEPS[arguments.action](Rotation(deployment.pki, arguments.name))
    issued = deployment.ensure(renew=arguments.renew, new_keys=arguments.action == "new-keys")
    replace_file(kubeconfig, deployment.kubeconfig("admin", arguments.server), private=True)
    if server := arguments.controllers_server or (arguments.secrets and MANIFEST_SERVER):
        deployment.equip_controllers(server)
    if arguments.owner is not None:
        _hand_over(arguments.dir, arguments.owner, kubeconfig)
    return issued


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
