"""The request that kubectl would send, for a verb or for each object of some files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from string import punctuation
from urllib.parse import quote, urlencode

import orjson

from kubestage.api.objects import Object, dig
from kubestage.explain import assumed
from kubestage.explain.grants import Wish
from kubestage.explain.session import Headers, Session, Target
from kubestage.local import LocalError

ANY_NAME = "(any)"
"""Stands in a path for a name that was not given."""
METHODS = {"get": "GET", "list": "GET", "watch": "GET", "create": "POST", "update": "PUT"}
METHODS |= {"patch": "PATCH", "delete": "DELETE", "deletecollection": "DELETE"}

UNREQUESTED_VERBS = ("bind", "escalate", "impersonate", "approve", "sign", "attest")
"""No request has these. They are asked of the authorizers in the course of another."""

_APPLY = "application/apply-patch+yaml"
_CONNECTIONS = ("attach", "exec", "portforward", "proxy")
_STREAM_OPTIONS = {"exec": "?stdout=true&command=sh", "attach": "?stdout=true"}
# Once stored, these can refuse or allow what follows them, and a dry run cannot put them in force.
_RULING = (
    *("ResourceQuota", "RoleBinding", "ClusterRoleBinding", "ValidatingAdmissionPolicyBinding"),
    *("MutatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration"),
    "MutatingWebhookConfiguration",
)


@dataclass
class Question:
    method: str
    path: str
    body: Object | None = None
    content_type: str = "application/json"
    name: str = ""
    notes: list[str] = field(default_factory=list)


def about_path(wish: Wish) -> Question:
    is_resource = wish.path.startswith(("/api/", "/apis/"))
    return Question(
        (is_resource and METHODS.get(wish.verb)) or wish.verb.upper(),
        quote(wish.path, safe=punctuation),
    )


def about_right(wish: Wish) -> Question:
    resource, _, subresource = wish.resource.partition("/")
    attributes = {"verb": wish.verb, "group": wish.group, "resource": resource, "name": wish.name}
    attributes |= {"subresource": subresource, "namespace": wish.namespace}
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    return Question("POST", path, {"spec": {"resourceAttributes": attributes}})


def about_resource(wish: Wish, target: Target) -> Question:
    verb, name, subresource = wish.verb, wish.name, wish.resource.partition("/")[2]
    if verb not in METHODS:
        raise LocalError(f"{verb!r} is not one of {', '.join((*METHODS, *UNREQUESTED_VERBS))}")
    if verb in ("list", "watch", "deletecollection"):
        if subresource:
            raise LocalError(f"nobody can {verb} a subresource")
        query = {"watch": "true"} if verb == "watch" else {}
        if name:
            escaped = "".join(f"\\{each}" if each in "\\,=" else each for each in name)
            query["fieldSelector"] = f"metadata.name={escaped}"
        return Question(
            METHODS[verb], f"{target.path(wish.namespace)}?{urlencode(query)}".rstrip("?")
        )
    if subresource or verb in ("update", "patch"):
        name = name or ANY_NAME
    question = Question(METHODS[verb], target.path(wish.namespace, name, subresource))
    if target.resource == "pods" and not target.group:
        question.path += _STREAM_OPTIONS.get(subresource, "")
        if (verb, subresource) == ("create", "eviction") and wish.name:
            question.body = {
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"name": name},
            }
    if verb in ("create", "update", "patch") and not (question.body or subresource in _CONNECTIONS):
        question.notes.append("only access was checked: admission and validation need an object")
    return question


@dataclass
class Applier:
    """Each object is a create, or a server-side apply if it exists."""

    session: Session
    namespace: str | None
    impersonation: Headers
    manager: str
    force: bool
    always_apply: bool
    _new: list[Object] = field(default_factory=list)
    _changed: list[Object] = field(default_factory=list)

    def questions(self, obj: Object) -> Iterator[Question]:
        """The second is for when the first finds that the object exists, unseen by its caller."""
        target, metadata = self.session.of_object(obj), obj["metadata"]
        namespace, name = self._namespace_of(obj), str(metadata.get("name") or "")
        taken = self._needed_by(obj, namespace)
        notes = [f"takes {_named(each)}, earlier in the files, to exist" for each in taken]
        notes += (
            f"does not count {_named(each)}, which is not stored yet"
            for each in self._ruling(namespace)
        )
        query = [("fieldManager", self.manager), ("fieldValidation", "Strict")]
        query += ((assumed.PARAMETER, orjson.dumps(each).decode()) for each in taken)
        if not (name and (self.always_apply or self._exists(target.path(namespace, name)))):
            # kubectl takes the revision off what it creates.
            fresh = {key: value for key, value in metadata.items() if key != "resourceVersion"}
            path = f"{target.path(namespace)}?{urlencode(query)}"
            yield Question("POST", path, obj | {"metadata": fresh}, name=name, notes=notes)
        if name:
            query += [("force", "true")] if self.force else []
            path = f"{target.path(namespace, name)}?{urlencode(query)}"
            yield Question("PATCH", path, obj, _APPLY, notes=notes)

    def allowed(self, obj: Object, created: bool) -> None:
        """Records an object that would be stored."""
        kept = {key: obj["metadata"].get(key) for key in ("name", "labels", "annotations")}
        if obj["kind"] not in (*assumed.KINDS, *_RULING) or not kept["name"]:
            return
        target, namespace = self.session.of_object(obj), self._namespace_of(obj)
        obj = obj | {"metadata": kept | {"namespace": namespace}}
        resource = (target.group, target.version, target.resource)
        created = created or self._exists(target.path(namespace, kept["name"])) is False
        if created and assumed.KINDS.get(obj["kind"]) == resource:
            self._new.append(obj)
        elif obj["kind"] in (*_RULING, "Namespace", "LimitRange"):
            self._changed.append(obj)
        if created and resource == assumed.KINDS["Namespace"]:
            # A controller makes this.
            account = {"name": "default", "namespace": kept["name"]}
            self._new.append({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})

    def _namespace_of(self, obj: Object) -> str:
        if not self.session.of_object(obj).namespaced:
            return ""
        return str(self.namespace or obj["metadata"].get("namespace") or self.session.namespace)

    def _exists(self, path: str) -> bool | None:
        known = self.session.exists(path)
        if known is None and self.impersonation:
            return self.session.exists(path, self.impersonation)
        return known

    def _needed_by(self, obj: Object, namespace: str) -> Sequence[Object]:
        spec = obj.get("spec") if obj["kind"] == "Pod" and isinstance(obj.get("spec"), dict) else {}
        role = obj.get("roleRef") if isinstance(obj.get("roleRef"), dict) else {}
        account = dig(spec, "serviceAccountName") or dig(spec, "serviceAccount") or "default"
        wanted = [
            ("Namespace", namespace),
            ("ServiceAccount", spec and account),
            ("PriorityClass", dig(spec, "priorityClassName")),
            ("RuntimeClass", dig(spec, "runtimeClassName")),
            (dig(role, "kind"), dig(role, "name")),
        ]
        is_limited = obj["kind"] in ("Pod", "PersistentVolumeClaim")
        return [
            each
            for each in self._new
            if each["metadata"]["namespace"] in ("", namespace)
            and (
                (each["kind"], each["metadata"]["name"]) in wanted
                or (is_limited and each["kind"] == "LimitRange")
            )
        ]

    def _ruling(self, namespace: str) -> Iterator[Object]:
        for each in self._changed:
            home = each["metadata"]["name" if each["kind"] == "Namespace" else "namespace"]
            if home in ("", namespace):
                yield each


def _named(obj: Object) -> str:
    return f"{obj['kind']} {obj['metadata']['name']}"
