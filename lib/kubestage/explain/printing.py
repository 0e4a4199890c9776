"""An explanation, for a person to read."""

import re
from collections.abc import Iterator

import orjson

from kubestage import codec
from kubestage.api.objects import Object

Section = tuple[str, list[str]]

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_LONGEST_VALUE = 100
_NOTABLE_QUEUE_SECONDS = 0.005
_HIDDEN = "that you may not read"
_LACKS = {
    "apiGroups": "names another API group",
    "verbs": "lacks the verb",
    "resources": "names other resources",
    "resourceNames": "is limited to other names",
    "nonResourceURLs": "names other paths",
    "subjects": "is bound to an account of that name in another namespace",
    "namespace": "is bound in another namespace",
}


def printable(text: str) -> str:
    """Names and messages come from other people, and must not steer the terminal."""
    return _CONTROL.sub(" ", text)


def name_of(obj: Object) -> str:
    return f"{obj['kind']} " + "/".join(filter(None, (obj.get("namespace"), obj["name"])))


def _value(value: object) -> str:
    text = orjson.dumps(value).decode()
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."


def _about(answer: Object, *topics: str) -> list[Object]:
    return [finding for finding in answer["findings"] if finding["topic"] in topics]


def actor(finding: Object) -> str:
    if finding["topic"] == "defaults":
        return "defaults"
    return f"{finding['topic']} {finding.get('name', _HIDDEN)}"


def _user(answer: Object) -> Iterator[str]:
    user, caller = answer["user"], answer["caller"]
    yield f"{user.get('username')}, in {', '.join(user.get('groups', ())) or 'no group'}"
    for finding in _about(answer, "user"):
        who = "" if user == caller else f"impersonated by {caller.get('username')}, "
        yield f"{who}known by {finding['authenticator']}"


def _access(answer: Object) -> Iterator[str]:
    for finding in answer["authorization"]:
        if finding["topic"] == "rbac" and finding.get("hidden"):
            yield f"allowed by a binding {_HIDDEN}"
        elif finding["topic"] == "rbac":
            yield f"allowed by {name_of(finding['binding'])}, to {finding['subject']}"
            yield f"{name_of(finding['role'])}: {_value(finding['rule'])}"
        elif finding["authorizer"] != "RBAC" or finding["decision"] != "allow":
            reason = f": {finding['reason']}" if finding.get("reason") else ""
            yield f"{finding['authorizer']}: {finding['decision']}{reason}"
    if "smallestRole" not in answer:
        return
    for miss in answer["nearMisses"]:
        yield f"near miss: {name_of(miss['role'])} {_LACKS[miss['lacks']]}: {_value(miss['rule'])}"
        yield f"  through {name_of(miss['binding'])}, to {name_of(miss['subject'])}"
    if answer["unreadable"]:
        yield f"you may not list {', '.join(answer['unreadable'])}, so misses may be left out"
    elif not answer["nearMisses"]:
        yield "no binding gives this user anything close"
    yield "the smallest role that would allow it, once bound:"
    for line in codec.encode(answer["smallestRole"], codec.YAML).decode().splitlines():
        yield f"  {line}"


def _changes(answer: Object) -> Iterator[str]:
    for finding in answer["findings"]:
        if "changes" in finding:
            yield f"by {actor(finding)}"
        for change in finding.get("changes", ()):
            sides = [_value(change[side]) for side in ("before", "after") if side in change]
            sign = "~" if len(sides) == 2 else "+" if "after" in change else "-"
            yield f"  {sign} {change['path']}: {' -> '.join(sides)}"


def _refusal(answer: Object) -> Iterator[str]:
    yield from (f"by {actor(each)}" for each in answer["findings"] if "denied" in each)
    if answer["refusal"]:
        yield answer["refusal"].get("message", "")


def _spent(row: Object) -> str:
    queued = f" ({row['queuedSeconds'] * 1e3:.1f} queued)"
    is_notable = row["queuedSeconds"] >= _NOTABLE_QUEUE_SECONDS
    return f"{row['cause']} {row['seconds'] * 1e3:.1f}{queued * is_notable}"


def _time(answer: Object) -> Iterator[str]:
    causes = ", ".join(map(_spent, answer.get("time", ())))
    yield f"{answer['seconds'] * 1e3:.1f} ms: {causes}".removesuffix(": ")
    for finding in sorted(_about(answer, "webhook", "policy"), key=lambda each: -each["seconds"]):
        yield f"{actor(finding)}: {finding['seconds'] * 1e3:.1f} ms"


def _sections(answer: Object) -> Iterator[Section]:
    yield "User", list(_user(answer))
    yield "Access", list(_access(answer))
    flows = (each for each in _about(answer, "flow") if not each.get("hidden"))
    yield "Flow", [f"schema {f['flow_schema']}, level {f['priority_level']}" for f in flows]
    yield "Changed", list(_changes(answer))
    yield "Warned", answer["warnings"]
    ignored = _about(answer, "webhook-ignored")
    yield "Ignored", [f"webhook {f.get('name', _HIDDEN)}: {f.get('error', '')}" for f in ignored]
    yield "Denied", list(_refusal(answer))
    yield "Note", answer.get("notes", [])
    yield "Time", list(_time(answer))
    yield "Trace", list(filter(None, [answer.get("traceURL") or answer["traceID"]]))


def describe(answer: Object) -> str:
    asked, refusal = answer["request"], answer["refusal"]
    resource = "/".join(filter(None, (asked["resource"], asked["subresource"]))) or asked["path"]
    what = " ".join(filter(None, (asked["verb"], resource, answer.get("name") or asked["name"])))
    where = f" in {asked['namespace']}" if asked["namespace"] else ""
    outcome = f"refused ({refusal['code']} {refusal.get('reason', '')})" if refusal else "allowed"
    lines = [f"{what}{where}: {outcome}", ""]
    for title, content in _sections(answer):
        lines += (f"{'' if number else title:9}{line}" for number, line in enumerate(content))
    text = "\n".join(map(printable, lines))
    return f"{text}\n\nThen, for its pods: {describe(answer['pod'])}" if "pod" in answer else text
