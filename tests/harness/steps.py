"""The steps of a differential case. Objects go in the case's own fresh namespace."""

import json
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import islice
from typing import Any

from tests.harness.masking import Masker
from tests.harness.reply import Reply
from tests.harness.transcript import Transcript
from tests.harness.waiting import eventually

# Stands for the case's namespace in any string, and so makes cluster-wide names unique too.
NS = "$NS"
PATCH_TYPES = {
    "json": "application/json-patch+json",
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "apply": "application/apply-patch+yaml",
}


class Earlier:
    """A value from an earlier step's unmasked reply: `Earlier(0, "metadata", "uid")`."""

    def __init__(self, step, *keys):
        self.step, self.keys = step, keys


class Play:
    """One run of a case on one server."""

    def __init__(self, server):
        self.server = server
        self.namespace = server.namespace()
        self.masker = Masker(self.namespace)
        self.replies = []
        self.transcript = Transcript(server.name)

    def run(self, steps):
        for step in steps:
            step.run(self)
        return self.transcript

    def resolve(self, value):
        match value:
            case Earlier():
                found = self.replies[value.step].body
                for key in value.keys:
                    found = found[key]
                return found
            case str():
                self.masker.note_literals(value)
                return value.replace(NS, self.namespace)
            case bytes():
                return value.replace(NS.encode(), self.namespace.encode())
            case dict():
                return {self.resolve(key): self.resolve(item) for key, item in value.items()}
            case list() | tuple():
                return [self.resolve(item) for item in value]
            case int():
                self.masker.note_literals(str(value))
        return value


@dataclass
class Step:
    _: KW_ONLY
    # What is sent.
    user: str | None = "admin"  # None sends no token
    token: Any = None
    headers: Any = None
    params: dict = field(default_factory=dict)
    content_type: str | None = "application/json"
    subresource: str = ""
    all_namespaces: bool = False
    until: Callable | None = None  # repeat the step until this holds of its Reply
    # What is compared, besides the status code, the media type and the warnings.
    setup: bool = False  # nothing: the step only has to succeed
    only: Callable | None = None  # this part of the body (a failure's Status is compared whole)
    ignore: Sequence[str] = ()  # the body without these: "status.conditions.*.message"
    exact: bool = False  # whole messages, and not only their protocol phrases
    reply_headers: Sequence[str] = ()
    note: Any = None  # names it in a report, in place of what it sends
    warnings: Callable = sorted  # `len` compares only how many there are

    def request(self, play):
        """The method, the path and the body."""
        raise NotImplementedError

    def options(self):
        return {"params": self.params, "content_type": self.content_type}

    def path(self, play, obj, *, named=True):
        namespace = None if self.all_namespaces else play.namespace
        path = play.server.path(play.resolve(obj), namespace, named=named or bool(self.subresource))
        return f"{path}/{self.subresource}" if self.subresource else path

    def resolved_options(self, play):
        given = {"user": self.user, "token": self.token, "headers": self.headers}
        return play.resolve(given | self.options())

    def run(self, play):
        def attempt():
            method, path, body = play.resolve(self.request(play))
            reply = play.server.request(method, path, body, **self.resolved_options(play))
            return (self.until is None or self.until(reply)) and (f"{method} {path}", reply)

        label, reply = (
            eventually(attempt, what=f"{self} on {play.server}") if self.until else attempt()
        )
        play.replies.append(reply)
        if self.setup:
            reply.ok()
        else:
            play.transcript.append(play.masker.outcome(label, reply, self))


@dataclass
class Request(Step):
    """Any request. A `str` or `bytes` body is sent as it is."""

    method: str
    url: Any
    body: Any = None

    def request(self, play):
        return self.method, self.url, self.body


@dataclass
class _OnObject(Step):
    """`obj` gives the path, by its apiVersion, kind and name. `body` replaces what is sent."""

    obj: dict
    _: KW_ONLY
    body: Any = None

    def payload(self):
        return self.obj if self.body is None else self.body


class Create(_OnObject):
    def request(self, play):
        return "POST", self.path(play, self.obj, named=False), self.payload()


class Get(_OnObject):
    def request(self, play):
        return "GET", self.path(play, self.obj), None


class List(_OnObject):
    def request(self, play):
        return "GET", self.path(play, self.obj, named=False), None


class Update(_OnObject):
    def request(self, play):
        return "PUT", self.path(play, self.obj), self.payload()


class Delete(_OnObject):
    """`body` holds the DeleteOptions."""

    def request(self, play):
        return "DELETE", self.path(play, self.obj), self.body


class DeleteCollection(_OnObject):
    def request(self, play):
        return "DELETE", self.path(play, self.obj, named=False), self.body


@dataclass
class Edit(_OnObject):
    """Read the object, let `change` alter it in place, and PUT it back."""

    change: Callable

    def request(self, play):
        path = self.path(play, self.obj)
        live = play.server.request("GET", path).ok()
        self.change(live)
        # As bytes, so that the server's own times and uids do not count as the case's literals.
        return "PUT", path, json.dumps(live, separators=(",", ":")).encode()


@dataclass
class Patch(_OnObject):
    patch: Any
    type: str = "merge"  # a key of PATCH_TYPES, or any media type

    def request(self, play):
        return "PATCH", self.path(play, self.obj), self.patch

    def options(self):
        return {"params": self.params, "content_type": PATCH_TYPES.get(self.type, self.type)}


@dataclass
class Apply(_OnObject):
    manager: str = "harness"
    force: bool = False

    def request(self, play):
        return "PATCH", self.path(play, self.obj), self.payload()

    def options(self):
        params = {"fieldManager": self.manager} | ({"force": "true"} if self.force else {})
        return {"params": params | self.params, "content_type": PATCH_TYPES["apply"]}


@dataclass
class Watch(Step):
    """Open a JSON watch on a kind (or a path), run `during`, then read `events` events.

    With no `events` it reads until the server ends the watch. `only` and `ignore` apply to
    each event's object.
    """

    target: dict | str
    during: Sequence[Step] = ()
    events: int | None = None

    def options(self):
        limit = {"timeoutSeconds": 1 if self.events is None else 30}
        return {"params": {"watch": "true", **limit, **self.params}}

    def run(self, play):
        if isinstance(self.target, str):
            path = play.resolve(self.target)
        else:
            path = self.path(play, self.target, named=False)
        with play.server.stream("GET", path, **self.resolved_options(play)) as response:
            play.run(self.during)
            if response.status_code == 200:
                lines = islice(filter(None, response.iter_lines()), self.events)
                content = json.dumps([json.loads(line) for line in lines]).encode()
            else:
                content = response.read()
        reply = Reply(response.status_code, response.headers, content)
        play.replies.append(reply)
        play.transcript.append(play.masker.outcome(f"WATCH {path}", reply, self, events=True))
