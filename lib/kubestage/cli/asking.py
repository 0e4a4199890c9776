"""What `why`, `who-can` and `top` share."""

import argparse
import io
import sys
from collections.abc import Callable, Sequence

from kubestage.api.errors import ApiError
from kubestage.cli import sentence
from kubestage.explain.grants import Wish
from kubestage.explain.printing import printable
from kubestage.explain.questions import UNREQUESTED_VERBS
from kubestage.explain.session import Session, Target
from kubestage.flags import FlagError
from kubestage.local import LocalError

_OF_MANY = ("list", "watch", "deletecollection")
_NEVER_STORED = {"users": "", "groups": "", "signers": "certificates.k8s.io"}
_NEVER_STORED |= dict.fromkeys(("uids", "userextras"), "authentication.k8s.io")
# Roles grant these, and kubelets and admission ask about them, but discovery does not list them.
_UNLISTED = {
    "": ("finalizers",),
    "nodes": ("checkpoint", "configz", "healthz", "log", "metrics", "pods", "spec", "stats"),
}


def is_unlisted(target: Target, subresource: str) -> bool:
    return subresource in (*_UNLISTED[""], *_UNLISTED.get(target.resource, ()))


def asking_parser(command: str, examples: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"kubestage {command}",
        description=sentence(command),
        epilog=examples,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument(
        "--kubeconfig", metavar="FILE", help="by default, $KUBECONFIG or ~/.kube/config"
    )
    parser.add_argument("--context", metavar="NAME", help="by default, the current one")
    parser.add_argument(
        "-o", "--output", choices=("text", "json"), default="text", help="text by default"
    )
    return parser


def question_parser(command: str, examples: str, optional: bool) -> argparse.ArgumentParser:
    parser = asking_parser(command, examples)
    count = "?" if optional else None
    parser.add_argument("verb", nargs=count, type=str.lower, help="get, list, create and so on")
    parser.add_argument("resource", nargs=count, help="TYPE[/NAME][/SUBRESOURCE], or a /path")
    parser.add_argument("object", nargs="?", metavar="name", help="as in `get secret db`")
    parser.add_argument(
        "--subresource", metavar="NAME", default="", help="such as status, log or exec"
    )
    parser.add_argument("--name", default="", help="for an object named like a subresource")
    parser.add_argument("-n", "--namespace", help="by default, the current context's")
    parser.add_argument(
        "-A", "--all-namespaces", action="store_true", help="ask about the whole cluster"
    )
    return parser


def read_wish(session: Session, arguments: argparse.Namespace) -> tuple[Wish, Target | None]:
    if arguments.object and (arguments.name or arguments.resource.startswith("/")):
        raise LocalError(f"{arguments.object!r} is one name too many")
    arguments.name = arguments.name or arguments.object or ""
    if arguments.resource.startswith("/"):
        return Wish(arguments.verb, path=arguments.resource), None
    kind, *steps = arguments.resource.split("/")
    plural = kind.lower().partition(".")[0].removesuffix("s") + "s"
    if arguments.verb in UNREQUESTED_VERBS and plural in _NEVER_STORED:
        # A signer's name holds a slash, and a user's may.
        part = steps.pop(0) if plural == "userextras" and steps else ""
        resource, name = f"{plural}/{part}".rstrip("/"), arguments.name or "/".join(steps)
        return Wish(arguments.verb, _NEVER_STORED[plural], resource, "", name), None
    target = session.named(kind)
    name, subresource = _name_and_subresource(target, steps, arguments)
    if arguments.verb == "create" and not subresource:
        # Authorization comes before the body is read, so a rule with names does not grant it.
        name = ""
    everywhere = arguments.all_namespaces or not target.namespaced
    namespace = "" if everywhere else arguments.namespace or session.namespace
    if (arguments.verb, target.resource) == ("bind", "clusterroles"):
        # It is asked where the binding would be.
        namespace = arguments.namespace or ""
    if (target.group, target.resource) == ("", "namespaces") and arguments.verb not in _OF_MANY:
        # A namespace counts as being inside itself.
        namespace = name
    resource = "/".join(filter(None, (target.resource, subresource)))
    return Wish(arguments.verb, target.group, resource, namespace, name), target


def _name_and_subresource(
    target: Target, steps: list[str], arguments: argparse.Namespace
) -> tuple[str, str]:
    match steps, arguments.name, arguments.subresource:
        case [] | [""], name, subresource:
            return name, subresource
        case [step], name, "" if name or step in target.verbs or is_unlisted(target, step):
            return name, step
        case [name], "", subresource:
            return name, subresource
        case [name, subresource], "", "":
            return name, subresource
    raise LocalError("write TYPE/NAME/SUBRESOURCE, and give each part only once")


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def with_clear_errors(ask: Callable[[], int]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return ask()
    except (ApiError, FlagError) as error:
        raise LocalError(printable(str(error))) from None
