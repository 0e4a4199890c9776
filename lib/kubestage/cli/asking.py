"""What `why` and `who-can` share."""

import argparse
from collections.abc import Callable

from kubestage.api.errors import ApiError
from kubestage.cli import sentence
from kubestage.explain.grants import Wish
from kubestage.explain.printing import printable
from kubestage.explain.session import Session, Target
from kubestage.flags import FlagError
from kubestage.local import LocalError


def question_parser(command: str, examples: str, optional: bool) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"kubestage {command}",
        description=sentence(command),
        epilog=examples,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    count = "?" if optional else None
    parser.add_argument("verb", nargs=count, type=str.lower, help="get, list, create and so on")
    parser.add_argument("resource", nargs=count, help="TYPE, TYPE/NAME, or a /path")
    parser.add_argument(
        "--subresource", metavar="NAME", default="", help="such as status, log or exec"
    )
    parser.add_argument("-n", "--namespace", help="by default, the current context's")
    parser.add_argument(
        "-A", "--all-namespaces", action="store_true", help="ask about the whole cluster"
    )
    parser.add_argument(
        "--kubeconfig", metavar="FILE", help="by default, $KUBECONFIG or ~/.kube/config"
    )
    parser.add_argument(
        "-o", "--output", choices=("text", "json"), default="text", help="text by default"
    )
    return parser


def read_wish(session: Session, arguments: argparse.Namespace) -> tuple[Wish, Target | None]:
    if arguments.resource.startswith("/"):
        return Wish(arguments.verb, path=arguments.resource), None
    kind, _, name = arguments.resource.partition("/")
    target = session.named(kind)
    everywhere = arguments.all_namespaces or not target.namespaced
    namespace = "" if everywhere else arguments.namespace or session.namespace
    resource = "/".join(filter(None, (target.resource, arguments.subresource)))
    return Wish(arguments.verb, target.group, resource, namespace, name), target


def with_clear_errors(ask: Callable[[], int]) -> int:
    try:
        return ask()
    except (ApiError, FlagError) as error:
        raise LocalError(printable(str(error))) from None
