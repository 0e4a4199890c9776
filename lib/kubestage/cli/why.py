"""kubestage why, which is also `kubectl why`"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict

from kubestage import cli
from kubestage.api.errors import ApiError, method_not_allowed, no_such_path
from kubestage.api.objects import Object, dig
from kubestage.cli.asking import is_unlisted, question_parser, read_wish, with_clear_errors
from kubestage.explain import EXPLAIN_HEADER, TRACE_HEADER
from kubestage.explain.grants import Grants, Wish
from kubestage.explain.printing import describe, name_of, printable
from kubestage.explain.questions import (
    ANY_NAME,
    UNREQUESTED_VERBS,
    Applier,
    Question,
    about_path,
    about_resource,
    about_right,
)
from kubestage.explain.session import Headers, Session, Target
from kubestage.explain.stuck import Inquiry, is_unauthorized, lines
from kubestage.explain.workloads import pod_of
from kubestage.local import LocalError
from kubestage.local.state import ClusterDir
from kubestage.testing.manifests import in_file_order

_EXAMPLES = """examples:
  kubestage why -f pod.yaml --as alice
  kubestage why get secrets -n prod --as system:serviceaccount:prod:deployer
  kubestage why create pods/web/exec --as alice
  kubestage why delete namespace prod
  kubestage why bind clusterrole/admin -n prod --as alice
  kubestage why stuck deployment/web

Nothing is stored. The exit code is 0 if everything would be allowed, or nothing is waited for,
and 1 if not."""

_OVERWRITE = "--force-conflicts would take these fields over, and so would a client-side apply"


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


def _impersonation(arguments: argparse.Namespace) -> Headers:
    user = [("Impersonate-User", arguments.user)] if arguments.user else []
    return [*user, *(("Impersonate-Group", group) for group in arguments.as_group)]


def _headers(question: Question, arguments: argparse.Namespace) -> Headers:
    return [("Content-Type", question.content_type), *_impersonation(arguments)]


def _as_caller(arguments: argparse.Namespace) -> argparse.Namespace:
    """A workload's pods are made by its controller, whose rights are not those of its author."""
    return argparse.Namespace(**vars(arguments) | {"user": None, "as_group": []})


def _ask(session: Session, question: Question, arguments: argparse.Namespace) -> Object:
    headers = [(EXPLAIN_HEADER, "true"), (TRACE_HEADER, "true"), *_headers(question, arguments)]
    answer = session.explain(question.method, question.path, question.body, headers)
    if arguments.user and answer["user"].get("username") != arguments.user:
        raise LocalError(answer["refusal"]["message"])
    answer["name"], answer["notes"] = question.name, list(question.notes)
    if answer["request"]["name"] == ANY_NAME:
        answer["request"]["name"] = ""
    if is_unauthorized(answer):
        _add_misses(session, answer)
    if answer["traceID"] and (jaeger := arguments.jaeger or _trace_address(session)):
        answer["traceURL"] = f"{jaeger.rstrip('/')}/trace/{answer['traceID']}"
    return answer


def _about_files(session: Session, arguments: argparse.Namespace) -> Iterator[Object]:
    options = (arguments.field_manager, arguments.force_conflicts, arguments.server_side)
    applier = Applier(session, arguments.namespace, _impersonation(arguments), *options)
    for _, obj in in_file_order(
        "/dev/stdin" if each == "-" else each for each in arguments.filename
    ):
        for question in applier.questions(obj):
            answer = _ask(session, question, arguments)
            if dig(answer, "refusal", "reason") != "AlreadyExists":
                break
        causes = dig(answer, "refusal", "details", "causes") or ()
        if any(cause.get("reason") == "FieldManagerConflict" for cause in causes):
            answer["notes"].append(_OVERWRITE)
        if answer["allowed"]:
            applier.allowed(obj, created=question.method == "POST")
            if (pod := pod_of(obj)) and obj["spec"].get("replicas") != 0:
                _add_pod(answer, _ask(session, next(applier.questions(pod)), _as_caller(arguments)))
        yield answer


def _add_pod(answer: Object, about_pod: Object) -> None:
    if is_unauthorized(about_pod):
        answer["notes"].append("its template was not tried, since you may not create pods")
    else:
        answer["pod"] = about_pod


def _about_right(session: Session, wish: Wish, arguments: argparse.Namespace) -> Object:
    """The review's own explanation says who asked, and its reply says whether they may."""
    answer = _ask(session, question := about_right(wish), arguments)
    if not answer["allowed"]:
        return answer
    headers = _headers(question, arguments)
    replies = (
        session.request("POST", question.path, about_right(each).body, headers)[1]["status"]
        for each in wish.alternatives()
    )
    status = max(replies, key=lambda each: bool(each["allowed"]))
    verdict = {"topic": "decision", "authorizer": "the authorizers", "reason": status.get("reason")}
    answer["authorization"] = [verdict | {"decision": "allow" if status["allowed"] else "no"}]
    answer["request"] |= dig(question.body, "spec", "resourceAttributes")
    answer["findings"] = [each for each in answer["findings"] if each["topic"] == "user"]
    if not status["allowed"]:
        why = f"{answer['user']['username']} may not {wish.verb} {wish.resource} {wish.name}"
        answer["allowed"], answer["refusal"] = (
            False,
            ApiError(403, "Forbidden", why.strip()).status(),
        )
        _add_misses(session, answer)
    return answer


def _about_stuck(session: Session, arguments: argparse.Namespace) -> int:
    wish, target = read_wish(session, arguments)
    if target is None or not wish.name or "/" in wish.resource or arguments.all_namespaces:
        raise LocalError("name one object, as in `kubestage why stuck deployment/web`")
    if _impersonation(arguments):
        raise LocalError("`why stuck` reads as you, and takes no --as or --as-group")
    obj = session.request("GET", target.path(wish.namespace, wish.name))[1]
    applier = Applier(session, None, (), arguments.field_manager, False, False)
    inquiry = Inquiry(session, lambda pod: _ask(session, next(applier.questions(pod)), arguments))
    waits, named = inquiry.waits(obj), name_of({"kind": obj["kind"], **obj["metadata"]})
    if arguments.output == "json":
        print(json.dumps({"object": named, "waitsFor": list(map(asdict, waits))}, indent=2))
    else:
        state = "is being deleted, and " * ("deletionTimestamp" in obj["metadata"])
        ending = "waits for:" if waits else "waits for nothing that can be seen from here"
        print(printable(f"{named} {state}{ending}"), *lines(waits), sep="\n")
    return int(bool(waits))


def _about_verb(session: Session, arguments: argparse.Namespace) -> Object:
    wish, target = read_wish(session, arguments)
    if wish.verb in UNREQUESTED_VERBS and wish.resource:
        return _about_right(session, wish, arguments)
    if target is None:
        return _ask(session, about_path(wish), arguments)
    answer = _ask(session, about_resource(wish, target), arguments)
    if answer["allowed"]:
        _check_served(answer, target)
    named = answer["allowed"] and wish.name
    if named and session.exists(target.path(wish.namespace, wish.name)) is False:
        parts = ", ".join(filter(None, target.verbs)) or "none"
        answer["notes"].append(
            f"{target.resource} {wish.name!r} does not exist yet (the subresources are: {parts})"
        )
    return answer


def _check_served(answer: Object, target: Target) -> None:
    """A role can grant what the server does not do."""
    verb, subresource = answer["request"]["verb"], answer["request"]["subresource"]
    if subresource in target.verbs:
        error = None if verb in target.verbs[subresource] else method_not_allowed()
    else:
        error = None if is_unlisted(target, subresource) else no_such_path()
    if error:
        answer["allowed"], answer["refusal"] = False, error.status()


def _answer(arguments: argparse.Namespace) -> int:
    session = Session(arguments.kubeconfig, arguments.context)
    if arguments.verb == "stuck":
        return _about_stuck(session, arguments)
    if arguments.filename:
        answers = list(_about_files(session, arguments))
    else:
        answers = [_about_verb(session, arguments)]
    if not answers:
        raise LocalError(f"there is no object in {', '.join(arguments.filename)}")
    if arguments.output == "json":
        print(json.dumps(answers, indent=2))
    else:
        print(*map(describe, answers), sep="\n\n")
    return 0 if all(each.get("pod", each)["allowed"] for each in answers) else 1


def main(argv: Sequence[str]) -> int:
    parser = question_parser("why", _EXAMPLES, optional=True)
    parser.add_argument(
        "-f",
        "--filename",
        metavar="PATH",
        action="append",
        help="a manifest, a folder, or - for standard input",
    )
    for flag, text in (
        ("--server-side", "apply new objects too, where they would be created"),
        ("--force-conflicts", "take over fields that another manager owns"),
    ):
        parser.add_argument(flag, action="store_true", help=text)
    parser.add_argument(
        "--field-manager", metavar="NAME", default="kubectl", help="kubectl by default"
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
