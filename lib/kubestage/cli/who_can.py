"""kubestage who-can"""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from dataclasses import replace

from kubestage.cli.asking import aligned, question_parser, read_wish, with_clear_errors
from kubestage.explain.grants import Grants
from kubestage.explain.printing import name_of, printable
from kubestage.explain.session import Session
from kubestage.local import LocalError

_EXAMPLES = """examples:
  kubestage who-can get secrets -n prod
  kubestage who-can create pods/exec

It lists what RBAC grants. Members of system:masters may do anything, with no binding."""

_OF_A_RESOURCE = re.compile("/(api|apis/[^/]+)/[^/]+/[^/]")


def _answer(arguments: argparse.Namespace) -> int:
    session = Session(arguments.kubeconfig, arguments.context)
    wish, _ = read_wish(session, arguments)
    if _OF_A_RESOURCE.match(wish.path):
        raise LocalError(f"{wish.path} is a resource's path: write it as TYPE/NAME")
    if wish.verb == "deletecollection":
        # Its selector does not count as a name.
        wish = replace(wish, name="")
    grants = Grants(session, wish.namespace)
    holders = grants.holders(wish)
    if grants.unreadable:
        print(f"incomplete: you may not list {', '.join(grants.unreadable)}", file=sys.stderr)
    if arguments.output == "json":
        print(json.dumps({"holders": holders, "unreadable": grants.unreadable}, indent=2))
        return 0
    columns = ("subject", "binding", "role")
    rows = sorted([printable(name_of(holder[key])) for key in columns] for holder in holders)
    rows.insert(0, [key.upper() for key in columns])
    print(aligned(rows))
    return 0


def main(argv: Sequence[str]) -> int:
    arguments = question_parser("who-can", _EXAMPLES, optional=False).parse_intermixed_args(argv)
    return with_clear_errors(lambda: _answer(arguments))
