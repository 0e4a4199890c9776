"""kubestage why, which is also `kubectl why`"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from kubestage import cli
from kubestage.api.objects import Object
from kubestage.cli.asking import question_parser, read_wish, with_clear_errors
from kubestage.explain import EXPLAIN_HEADER, TRACE_HEADER
from kubestage.explain.grants import Grants, Wish
from kubestage.explain.printing import describe
from kubestage.explain.session import Session
from kubestage.local import LocalError
from kubestage.local.state import ClusterDir
from kubestage.testing.manifests import read_manifests

_EXAMPLES = """examples:
  kubestage why -f pod.yaml --as alice
  kubestage why get secrets -n prod --as system:serviceaccount:prod:deployer
  kubestage why delete namespace/prod

Nothing is stored. The exit code is 0 if everything would be allowed, and 1 if not."""

_METHODS = {"get": "GET", "list": "GET", "watch": "GET", "create": "POST", "update": "PUT"}
_METHODS |= {"patch": "PATCH", "delete": "DELETE", "deletecollection": "DELETE"}
_SET_BY_SERVER = ("resourceVersion", "uid", "managedFields")


class _Question(NamedTuple):
    method: str
    path: str
    body: Object | None = None
    content_type: str = "application/json"
    name: str = ""


def _about_files(session: Session, arguments: argparse.Namespace) -> Iterator[_Question]:
    """A create, or an apply for an object that exists."""
    for _, obj in read_manifests(arguments.filename):
        target = session.of_object(obj)
        obj["metadata"] = {k: v for k, v in obj["metadata"].items() if k not in _SET_BY_SERVER}
        namespace = arguments.namespace or obj["metadata"].get("namespace") or session.namespace
        name = str(obj["metadata"].get("name", ""))
        if name and session.find(target.path(namespace, name)):
            path = target.path(namespace, name) + "?fieldManager=kubectl&force=true"
            yield _Question("PATCH", path, obj, "application/apply-patch+yaml")
        else:
            yield _Question("POST", target.path(namespace), obj, name=name)


def _about_verb(session: Session, arguments: argparse.Namespace) -> _Question:
    wish, target = read_wish(session, arguments)
    if target is None:
        return _Question(wish.verb.upper(), wish.path)
    if wish.verb not in _METHODS:
        raise LocalError(f"{wish.verb!r} is not one of {', '.join(_METHODS)}")
    if not wish.name and (arguments.subresource or wish.verb in ("update", "patch")):
        raise LocalError(f"that needs a name: write {target.resource}/NAME")
    name = "" if wish.verb == "create" and not arguments.subresource else wish.name
    path = target.path(wish.namespace, name, arguments.subresource)
    if wish.verb == "watch":
        path = target.path(wish.namespace) + "?watch=true"
    return _Question(_METHODS[wish.verb], path)


def _add_misses(session: Session, answer: Object) -> None:
    asked = answer["request"]
    resource = "/".join(filter(None, (asked["resource"], asked["subresource"])))
    wish = Wish(
        asked["verb"], asked["group"], resource, asked["namespace"], asked["name"], asked["path"]
    )
    grants = Grants(session, wish.namespace)
    answer["nearMisses"] = grants.near_misses(wish, answer["user"])
    answer["smallestRole"], answer["unreadable"] = wish.smallest_role(), grants.unreadable


def _trace_address(session: Session) -> str:
    """Jaeger's, if the kubeconfig is that of a local cluster."""
    with suppress(LocalError, OSError):
        for replica in ClusterDir(session.kubeconfig.parent).state()["replicas"]:
            if replica["stage"] == "jaeger":
                return f"http://{replica['address']}"
    return ""


def _ask(session: Session, question: _Question, arguments: argparse.Namespace) -> Object:
    headers = [(EXPLAIN_HEADER, "true"), (TRACE_HEADER, "true")]
    headers += [("Content-Type", question.content_type)]
    headers += [("Impersonate-User", arguments.user)] if arguments.user else []
    headers += [("Impersonate-Group", group) for group in arguments.as_group]
    answer = session.explain(question.method, question.path, question.body, headers)
    if arguments.user and answer["user"].get("username") != arguments.user:
        raise LocalError(answer["refusal"]["message"])
    answer["name"] = question.name
    verdicts = answer["authorization"]
    if verdicts and verdicts[-1]["decision"] != "allow":
        _add_misses(session, answer)
    if answer["traceID"] and (jaeger := arguments.jaeger or _trace_address(session)):
        answer["traceURL"] = f"{jaeger.rstrip('/')}/trace/{answer['traceID']}"
    return answer


def _answer(arguments: argparse.Namespace) -> int:
    session = Session(arguments.kubeconfig)
    if arguments.filename:
        questions = list(_about_files(session, arguments))
    else:
        questions = [_about_verb(session, arguments)]
    if not questions:
        raise LocalError(f"there is no object in {', '.join(arguments.filename)}")
    answers = [_ask(session, question, arguments) for question in questions]
    if arguments.output == "json":
        print(json.dumps(answers, indent=2))
    else:
        print(*map(describe, answers), sep="\n\n")
    return 0 if all(answer["allowed"] for answer in answers) else 1


def main(argv: Sequence[str]) -> int:
    parser = question_parser("why", _EXAMPLES, optional=True)
    parser.add_argument(
        "-f", "--filename", metavar="PATH", action="append", help="a manifest, or a folder of them"
    )
    parser.add_argument("--as", dest="user", help="the user to impersonate")
    parser.add_argument(
        "--as-group",
        metavar="GROUP",
        action="append",
        default=[],
        help="a group of that user's; may be repeated",
    )
    parser.add_argument("--jaeger", metavar="URL", help="Jaeger's UI, for a link to the trace")
    arguments = parser.parse_intermixed_args(argv)
    if bool(arguments.filename) == bool(arguments.resource) or (
        arguments.filename and arguments.verb
    ):
        parser.error("give either -f FILE, or a verb and a resource")
    return with_clear_errors(lambda: _answer(arguments))


def kubectl_plugin() -> int:
    return cli.main(["why", *sys.argv[1:]])
