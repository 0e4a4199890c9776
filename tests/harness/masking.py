"""What is compared of a reply.

Values that a server picks are masked, unless the case itself sent them. Objects' uids and
revisions are numbered by first appearance, so "the revision did not change" is still compared.
Of a message, only the phrases that clients match on are kept.
"""

import re
from copy import deepcopy

PROTOCOL_PHRASES = re.compile(
    "|".join(
        (
            r'^[\w.-]+ "[^"]*" not found$',
            r'[\w.-]+ "[^"]*" already exists',
            r'^[\w.-]+ (?:"[^"]*" )?is (?:forbidden|invalid)',
            r'User "[^"]*" cannot \w+ (?:resource "[^"]*" in API group|path) "[^"]*"',
            r'in the namespace "[^"]*"|at the cluster scope',
            r'^Operation cannot be fulfilled on [\w.-]+ "[^"]*"',
            r"the object has been modified",
            r"^the server could not find the requested resource",
            r"too old resource version|Too large resource version",
            r"^Apply failed with \d+ conflicts?",
            r'(?:unknown|duplicate) field "[^"]*"',
            r'admission webhook "[^"]*" denied the request|failed calling webhook "[^"]*"',
            r"cannot change roleRef|StorageError: invalid object, Code: 4",
            r"Precondition failed: \w+ in precondition|does not match the \w+ in record",
            r"the eviction subresource does not support|Cannot evict pod as it would violate",
            r'failed to call webhook|received invalid webhook response|Post "',
            r"connect: connection refused|context deadline exceeded",
            r"x509: certificate (?:signed by unknown authority|is valid for|has expired)",
            r'service "[^"]*" not found|no endpoints available for service',
            r"field label not supported|strict decoding error|object is being deleted",
            r"is already assigned to node|has non-empty .spec.schedulingGates",
            r"does not match the (?:name on the URL|namespace sent on|expected API version)",
            r"unable to parse requirement|continue key is not valid",
            r"must be specified for an update",
            r"exceeded quota|because it is being terminated|^Unauthorized$",
        )
    )
)
_UID = r"[0-9a-f]{8}-(?:[0-9a-f]{4}-){3}[0-9a-f]{12}"
_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z"
_PICKED = re.compile(f"(?P<uid>{_UID})|(?P<time>{_TIME})|(?P<volume>kube-api-access-\\w{{5}})")
_ALLOCATED = ("clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort")
_AGE = re.compile(r"\d+s|\d+m\d*s?")


class Masker:
    def __init__(self, namespace):
        self._names = {namespace: "$NS"}
        self._literals = set()
        self._numbers = {"uid": {}, "revision": {}}

    def note_literals(self, text):
        self._literals.add(text)
        self._literals.update(match.group() for match in _PICKED.finditer(text))

    def outcome(self, label, reply, step, *, events=False):
        # What a dry run picks is gone with it, so a difference there shifts no later number.
        numbers = deepcopy(self._numbers) if "dryRun" in step.params else self._numbers
        try:
            return self._outcome(label, reply, step, events)
        finally:
            self._numbers = numbers

    def _outcome(self, label, reply, step, events):
        if events and reply.code == 200:
            body = [
                {"type": event["type"], "object": self._body(_unstable_revision(event), step)}
                for event in reply.body
            ]
        else:
            body = self._body(reply.body, step)
        outcome = {
            "request": self._text(label),
            "code": reply.code,
            "type": reply.headers.get("content-type", "").partition(";")[0],
            "body": body,
        }
        if reply.warnings:
            outcome["warnings"] = step.warnings([self._text(text) for text in reply.warnings])
        for name in step.reply_headers:
            outcome[name] = [self._text(value) for value in reply.headers.get_list(name)]
        return outcome

    def _body(self, body, step):
        self._learn_generated_names(body)
        is_failure = isinstance(body, dict) and body.get("status") == "Failure"
        if is_failure and not step.exact:
            body = _without_prose(body)
        if step.only and not is_failure:
            body = step.only(body)
        for path in step.ignore:
            body = _without(body, path.split("."))
        return self.mask(body)

    def _learn_generated_names(self, body):
        metadata = body.get("metadata") if isinstance(body, dict) else None
        if isinstance(metadata, dict) and metadata.get("generateName"):
            name = metadata.get("name", "")
            if len(name) > 5 and name not in self._literals:
                self._names = {name: f"{name[:-5]}<generated>", **self._names}

    def mask(self, value, key=None):
        if key in _ALLOCATED and isinstance(value, str | int):
            return value if value in ("", "None") or str(value) in self._literals else "<allocated>"
        match value:
            case dict():
                return self._mask_fields(value)
            case list() if key == "managedFields":
                # The server sorts them by time, in whole seconds.
                return sorted(map(self.mask, value), key=_manager_order)
            case list() if key == "causes":
                # The reference walks maps in a random order.
                return sorted(map(self.mask, value), key=str)
            case list():
                return [self.mask(item, key) for item in value]
            case str() if key == "resourceVersion" and value.isdecimal():
                return self._numbered("revision", value)
            case str() if key == "continue" and value:
                return "<continue>"
            case str() if key == "cells" and _AGE.fullmatch(value):
                return "<age>"
            case str():
                return self._text(value)
            case int() if abs(value) >= 2**63:
                return float(value)
        return value

    def _mask_fields(self, value):
        if ("items" in value or "rows" in value) and isinstance(value.get("metadata"), dict):
            value = _with_any_revision(value)
        if isinstance(value.get("columnDefinitions"), list):
            value = _without(value, ["columnDefinitions", "*", "description"])
        # In one order for both servers, because uids and revisions are numbered as they are met.
        return {self._text(key): self.mask(value[key], key) for key in sorted(value)}

    def _text(self, text):
        for name, mask in self._names.items():
            text = text.replace(name, mask)
        return _PICKED.sub(self._picked, text)

    def _picked(self, match):
        if match.group() in self._literals:
            return match.group()
        if match.lastgroup == "uid":
            return self._numbered("uid", match.group())
        return f"<{match.lastgroup}>"

    def _numbered(self, kind, value):
        numbers = self._numbers[kind]
        return f"<{kind} {numbers.setdefault(value, len(numbers) + 1)}>"


def _manager_order(entry):
    return [str(entry.get(key)) for key in ("operation", "manager", "subresource", "apiVersion")]


def _with_any_revision(obj):
    """A list's or a bookmark's revision moves with every other write in the cluster."""
    if not obj["metadata"].get("resourceVersion"):
        return obj
    return {**obj, "metadata": {**obj["metadata"], "resourceVersion": "<revision>"}}


def _unstable_revision(event):
    return _with_any_revision(event["object"]) if event["type"] == "BOOKMARK" else event["object"]


def _without_prose(status):
    status = {**status, "message": PROTOCOL_PHRASES.findall(status.get("message", ""))}
    if causes := (status.get("details") or {}).get("causes"):
        kinds = {f"{cause.get('field', '')}: {cause.get('reason', '')}" for cause in causes}
        status["details"] = {**status["details"], "causes": sorted(kinds)}
    return status


def _without(value, path):
    first, *rest = path
    if isinstance(value, list) and first == "*":
        return [_without(item, rest) for item in value] if rest else []
    if not isinstance(value, dict):
        return value
    return {
        key: _without(item, rest) if first in (key, "*") else item
        for key, item in value.items()
        if rest or first not in (key, "*")
    }
