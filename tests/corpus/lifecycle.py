"""Takes a project's objects through kubectl on one server, and notes all that can be seen."""

import re
import shutil
import time
from functools import partial

import orjson

from kubestage.api.objects import dig
from tests.corpus.projects import NAMESPACE
from tests.corpus.published import published
from tests.crds.widgets import CRDS, LONG_AGO, is_established
from tests.harness import eventually
from tests.harness.masking import PROTOCOL_PHRASES, Masker

_DEFINITION = "CustomResourceDefinition"
# These change how later requests are answered, so they come last and go first.
_GUARDS = (
    "APIService",
    "ValidatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
)
_MODES = {"client-side": (), "server-side": ("--server-side",)}
_EXPLAINED = 3
_ATTEMPTS = 5
_SETTLING_SECONDS = 1.2
"""The reference's admission reads its policies again once a second."""
_AS_TABLE = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}
_PICKED = re.compile(r"\b10\.(?:9[6-9]|1[01]\d)\.\d+\.\d+\b|(?<=:)3\d{4}(?=/)|<revision \d+>")
_TIMESTAMPED = re.compile(r"[EW]\d{4} \d\d:|(?:diff -u|---|\+\+\+) ")


def _batches(objects):
    objects = [obj for obj in objects if obj["kind"] != "Namespace" and "name" in obj["metadata"]]
    guards = [obj for obj in objects if obj["kind"] in _GUARDS]
    return {
        "definitions": [obj for obj in objects if obj["kind"] == _DEFINITION],
        "objects": [obj for obj in objects if obj["kind"] not in (_DEFINITION, *_GUARDS)],
        "guards": sorted(guards, key=lambda obj: _GUARDS.index(obj["kind"])),
    }


def _name(obj):
    return "/".join(filter(None, (obj["kind"], *map(obj["metadata"].get, ("namespace", "name")))))


def _comparable_line(line):
    """Of a warning or an error about a built-in kind, the words are each server's own."""
    if line.startswith("Warning: "):
        return re.match(r"Warning: [^ ]*", line)[0]
    if "failed to create typed patch object" in line:
        # A 500 there, and a 400 here.
        return "an applied object does not fit its schema"
    if line.startswith(("Error from server", "The ", "error: ", "* ")):
        return str([line.partition(":")[0], *PROTOCOL_PHRASES.findall(line)])
    return line


class Lifecycle:
    def __init__(self, objects, server):
        self._server, self._objects = server, objects
        self._batches = {name: batch for name, batch in _batches(objects).items() if batch}
        self._outcomes = {}

    def run(self):
        self._make_namespaces()
        for mode, flags in _MODES.items():
            try:
                for name, batch in self._batches.items():
                    self._install(f"{mode} {name}", batch, flags)
                    if name == "definitions" and not flags:
                        self._describe(batch)
            finally:
                for name, batch in reversed(self._batches.items()):
                    self._remove(f"{mode} {name}", batch)
        return self._outcomes

    def _make_namespaces(self):
        """They stay, since nothing here would finish deleting one."""
        named = {obj["metadata"].get("namespace") for obj in self._objects}
        for name in filter(None, {NAMESPACE, *named}):
            self._server.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})

    def _note(self, case, code, value):
        text = orjson.dumps(Masker("<none>").mask(value)).decode()
        self._outcomes[case] = {"code": code, "body": orjson.loads(_PICKED.sub("0", text))}

    def _kubectl(self, case, *arguments, batch=None):
        given = ("--filename=-",) if batch else ()
        listing = batch and "\n".join(orjson.dumps(obj).decode() for obj in batch)
        result = self._server.kubectl(*arguments, *given, input=listing, check=False)
        lines = [
            [line for line in text.splitlines() if not _TIMESTAMPED.match(line)]
            for text in (result.stdout, result.stderr)
        ]
        said = {"out": lines[0], "errors": sorted(map(_comparable_line, lines[1]))}
        self._note(case, 200 if result.returncode == 0 else 400, said)

    def _install(self, stage, batch, flags):
        self._kubectl(f"{stage}: apply", "apply", *flags, batch=batch)
        self._settle(batch)
        self._kubectl(f"{stage}: apply again", "apply", *flags, batch=batch)
        self._kubectl(f"{stage}: diff", "diff", *flags, batch=batch)
        for obj, path in self._paths(batch):
            ignored = ("status",) if obj["kind"] == "APIService" else ()
            reply = self._server.request("GET", path)
            stored = {key: value for key, value in reply.body.items() if key not in ignored}
            if obj["kind"] == _DEFINITION and reply.code == 200:
                # Several controllers race to write these.
                stored["status"]["conditions"].sort(key=lambda each: each["type"])
            self._note(f"{stage}: stored {_name(obj)}", reply.code, stored)
            if not flags and not ignored:
                table = self._server.request("GET", f"{path}?includeObject=None", headers=_AS_TABLE)
                self._note(f"{stage}: table of {_name(obj)}", table.code, table.body)

    def _paths(self, batch):
        """Of those whose kind is served."""
        served = {}
        for obj in {_name(obj): obj for obj in batch}.values():
            version = obj["apiVersion"]
            if version not in served:
                reply = self._server.request("GET", f"/api{'s' * ('/' in version)}/{version}")
                served[version] = reply.body["resources"] if reply.code == 200 else ()
            if any(each["kind"] == obj["kind"] for each in served[version]):
                yield obj, self._server.path(obj, "default")

    def _settle(self, batch):
        if batch[0]["kind"] in _GUARDS:
            time.sleep(_SETTLING_SECONDS)
        if batch[0]["kind"] == _DEFINITION:
            replies = [self._server.request("GET", path) for _, path in self._paths(batch)]
            for check in (self._is_aged, self._is_listed):
                for crd in (reply.body for reply in replies if reply.code == 200):
                    eventually(partial(check, crd))

    def _is_aged(self, crd):
        """The reference holds each create for two seconds after a definition is established."""
        reply = self._server.request("GET", path := f"{CRDS}/{crd['metadata']['name']}")
        count = 2 + path.endswith((".k8s.io", ".kubernetes.io"))
        if not is_established(reply) or len(reply.body["status"]["conditions"]) < count:
            return False
        places = (f"/status/conditions/{number}/lastTransitionTime" for number in range(count))
        ages = [{"op": "add", "path": place, "value": LONG_AGO} for place in places]
        media_type = "application/json-patch+json"
        return self._server.request("PATCH", f"{path}/status", ages, content_type=media_type).ok()

    def _is_listed(self, crd):
        """Until then, the reference would take minutes to delete it."""
        spec = crd["spec"]
        served = [each["name"] for each in spec["versions"] if each["served"]]
        paths = (f"/apis/{spec['group']}/{version}/{spec['names']['plural']}" for version in served)
        return all(self._server.request("GET", path).code == 200 for path in paths)

    def _describe(self, batch):
        names = {obj["metadata"]["name"] for obj in batch}
        stored = self._server.request("GET", CRDS).ok()["items"]
        definitions = [crd for crd in stored if crd["metadata"]["name"] in names]
        for case, value in published(self._server, definitions):
            self._note(case, 200, value)
        for crd in definitions[:_EXPLAINED]:
            name = crd["metadata"]["name"]
            # The reference publishes in the background, and kubectl keeps what it has read.
            shutil.rmtree(self._server.client_environment()["KUBECACHEDIR"], ignore_errors=True)
            for _ in range(_ATTEMPTS):
                self._kubectl(case := f"explain {name}", "explain", "--recursive", name)
                if self._outcomes[case]["code"] == 200:
                    break
                time.sleep(_SETTLING_SECONDS)

    def _remove(self, stage, batch):
        paths = [path for _, path in self._paths(batch)]
        self._kubectl(f"{stage}: delete", "delete", "--wait=false", batch=batch[::-1])
        if batch[0]["kind"] in _GUARDS:
            time.sleep(_SETTLING_SECONDS)
        for path in paths:
            eventually(partial(self._is_gone, path), timeout=30, what=f"the end of {path}")

    def _is_gone(self, path):
        """No controller runs here to take its finalizers off."""
        reply = self._server.request("GET", path)
        if reply.code == 200 and not path.startswith(CRDS):
            if dig(reply.body, "metadata", "finalizers"):
                patch, media_type = (
                    {"metadata": {"finalizers": None}},
                    "application/merge-patch+json",
                )
                self._server.request("PATCH", path, patch, content_type=media_type)
            self._server.request("DELETE", f"{path}?gracePeriodSeconds=0")
            return True
        return reply.code != 200
