"""The paths and operations that resources imply, in no particular version of OpenAPI."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from kubestage.api.objects import GroupResource, GroupVersionKind
from kubestage.api.resources import Resource, Subresource
from kubestage.openapi.definitions import name_of
from kubestage.schema.structs import META, fields_of, struct_of

Parameters = dict[str, str]
"""Query parameters, with their types."""

ANY = ("*/*",)
TEXT = ("application/json", "application/yaml")
PROTOBUF = "application/vnd.kubernetes.protobuf"
ENCODINGS = (*TEXT, PROTOBUF)
_STREAMS = ("application/json;stream=watch", f"{PROTOBUF};stream=watch")
_STRATEGIC = "application/strategic-merge-patch+json"
_PATCHES = (
    "application/json-patch+json",
    "application/merge-patch+json",
    _STRATEGIC,
    "application/apply-patch+yaml",
)
_CONNECT_METHODS = {"get": "get", "create": "post", "update": "put", "patch": "patch"}
_PRETTY = {"pretty": "string"}

_DELETE_RETURNS_OBJECT = {
    GroupResource(group, plural)
    for group, plurals in {
        "": "persistentvolumeclaims persistentvolumes pods podtemplates resourcequotas "
        "serviceaccounts services",
        "resource.k8s.io": "deviceclasses devicetaintrules resourceclaims resourceclaimtemplates "
        "resourceslices",
        "storage.k8s.io": "csidrivers csinodes storageclasses volumeattachments "
        "volumeattributesclasses",
    }.items()
    for plural in plurals.split()
}


@dataclass(frozen=True)
class Operation:
    path: str
    method: str
    id: str
    description: str
    tag: str
    returns: str | None
    """The definition of the reply, or None for text."""
    produces: tuple[str, ...] = ENCODINGS
    codes: tuple[int, ...] = (200,)
    takes: str | None = None
    consumes: tuple[str, ...] = ANY
    parameters: Parameters = field(default_factory=dict)
    action: str = ""
    kind: GroupVersionKind | None = None


def options(struct: str) -> Parameters:
    """The query parameters that a struct of options stands for."""
    parameters = {}
    for member in fields_of(struct):
        name = member.type.lstrip("*[]")
        if member.name and name in ("string", "bool", "int32", "int64"):
            parameters[member.name] = {"string": "string", "bool": "boolean"}.get(name, "integer")
    return parameters


def group_word(group: str) -> str:
    """`rbac.authorization.k8s.io` as operation ids spell it: RbacAuthorization."""
    return _title(group.removesuffix(".k8s.io") or "core")


def tag(group: str, version: str = "") -> str:
    word = group_word(group)
    return word[0].lower() + word[1:] + (f"_{version}" if version else "")


def root_path(group: str, version: str) -> str:
    return f"/apis/{group}/{version}" if group else f"/api/{version}"


def _title(text: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in re.split(r"[.-]", text))


def resource_operations(resource: Resource) -> Iterator[Operation]:
    for operation in _Endpoints(resource).operations():
        if resource.custom:
            consumes = TEXT if operation.consumes == ANY else operation.consumes
            consumes = tuple(media_type for media_type in consumes if media_type != _STRATEGIC)
            operation = replace(operation, produces=TEXT, consumes=consumes, kind=resource.gvk)
            yield _with_custom_parameters(operation)
        else:
            yield operation


def _with_custom_parameters(operation: Operation) -> Operation:
    if operation.action == "get":
        return replace(operation, parameters=_PRETTY | options(f"{META}.GetOptions"))
    if operation.action == "deletecollection":
        return replace(operation, takes=None, parameters=_PRETTY | options(f"{META}.ListOptions"))
    return operation


class _Endpoints:
    def __init__(self, resource: Resource) -> None:
        self._resource = resource
        self._root = root_path(resource.group, resource.version)
        self._prefix = group_word(resource.group) + _title(resource.version)
        self._noun = ("Namespaced" if resource.namespaced else "") + resource.kind
        self._collection = ("/namespaces/{namespace}/" if resource.namespaced else "/") + (
            resource.plural
        )

    def operations(self) -> Iterator[Operation]:
        resource = self._resource
        item = self._collection + "/{name}"
        for verb in resource.verbs:
            if verb == "watch":
                yield from () if resource.custom else self._legacy_watches()
            elif verb == "list":
                yield from self._lists()
            else:
                path = self._collection if verb in ("create", "deletecollection") else item
                yield self._standard(verb, path, self._noun, resource.gvk)
        for part in resource.subresources:
            path, noun = f"{item}/{part.name}", self._noun + _title(part.name)
            if part.kind.kind.endswith("Options"):
                yield from self._connections(part, path, noun)
            elif part.name == "log":
                read = self._standard("get", path, noun, part.kind)
                parameters = _PRETTY | self._options("PodLogOptions")
                produces = ("text/plain", *ENCODINGS)
                yield replace(read, returns=None, produces=produces, parameters=parameters)
            else:
                yield from (self._standard(verb, path, noun, part.kind) for verb in part.verbs)

    def _options(self, kind: str) -> Parameters:
        return options(struct_of(self._resource.gvk._replace(kind=kind)) or "")

    def _operation(
        self, path: str, method: str, word: str, noun: str, action: str, kind: GroupVersionKind
    ) -> Operation:
        resource = self._resource
        return Operation(
            self._root + path,
            method,
            word + self._prefix + noun,
            f"{word} {resource.plural}{path.partition('{name}')[2]}",
            tag(resource.group, resource.version),
            name_of(resource, kind),
            parameters=_PRETTY,
            action=action,
            kind=kind,
        )

    def _standard(self, verb: str, path: str, noun: str, kind: GroupVersionKind) -> Operation:
        def taking(method: str, word: str, struct: str, *codes: int) -> Operation:
            plain = self._operation(path, method, word, noun, method, kind)
            parameters = _PRETTY | options(f"{META}.{struct}")
            return replace(plain, takes=plain.returns, parameters=parameters, codes=codes)

        if verb == "get":
            return self._operation(path, "get", "read", noun, "get", kind)
        if verb == "create":
            return taking("post", "create", "CreateOptions", 200, 201, 202)
        if verb == "update":
            return taking("put", "replace", "UpdateOptions", 200, 201)
        if verb == "patch":
            codes = (200,) if self._resource.custom else (200, 201)
            patch = taking("patch", "patch", "PatchOptions", *codes)
            return replace(patch, takes=f"{META}.Patch", consumes=_PATCHES)
        delete = replace(taking("delete", "delete", "DeleteOptions"), takes=f"{META}.DeleteOptions")
        if verb == "delete":
            whole = self._resource.group_resource in _DELETE_RETURNS_OBJECT
            returns = delete.returns if whole else f"{META}.Status"
            return replace(delete, returns=returns, codes=(200, 202))
        selecting = options(f"{META}.ListOptions")
        del selecting["watch"], selecting["allowWatchBookmarks"]
        return replace(
            delete,
            id=f"delete{self._prefix}Collection{noun}",
            action=verb,
            returns=f"{META}.Status",
            codes=(200,),
            parameters=delete.parameters | selecting,
        )

    def _reading(self, path: str, word: str, noun: str, action: str, returns: str) -> Operation:
        return replace(
            self._operation(path, "get", word, noun, action, self._resource.gvk),
            returns=returns,
            produces=(*ENCODINGS, *_STREAMS),
            parameters=_PRETTY | options(f"{META}.ListOptions"),
        )

    def _lists(self) -> Iterator[Operation]:
        resource = self._resource
        listing = name_of(resource, resource.gvk._replace(kind=resource.list_kind))
        yield self._reading(self._collection, "list", self._noun, "list", listing)
        if resource.namespaced:
            noun = resource.kind + "ForAllNamespaces"
            yield self._reading("/" + resource.plural, "list", noun, "list", listing)

    def _legacy_watches(self) -> Iterator[Operation]:
        resource, event = self._resource, f"{META}.WatchEvent"
        path = "/watch" + self._collection
        yield self._reading(path, "watch", self._noun + "List", "watchlist", event)
        yield self._reading(path + "/{name}", "watch", self._noun, "watch", event)
        if resource.namespaced:
            noun = resource.kind + "ListForAllNamespaces"
            yield self._reading("/watch/" + resource.plural, "watch", noun, "watchlist", event)

    def _connections(self, part: Subresource, path: str, noun: str) -> Iterator[Operation]:
        methods = [_CONNECT_METHODS.get(verb, verb) for verb in part.verbs]
        endings = {"": ""}
        if part.name == "proxy":
            methods += ["options", "head"]
            endings["/{path}"] = "WithPath"
        for method in methods:
            for ending, word in endings.items():
                named = _title(method) + noun + word
                yield replace(
                    self._operation(path + ending, method, "connect", named, "connect", part.kind),
                    returns=None,
                    produces=ANY,
                    parameters=self._options(part.kind.kind),
                )


def discovery_operations(versions: set[tuple[str, str]]) -> Iterator[Operation]:
    """The documents that describe the server, given its built-in groups and versions."""

    def read(path: str, name: str, its_tag: str, returns: str | None, *types: str) -> Operation:
        description = f"read {path}"
        return Operation(
            path, "get", "get" + name, description, its_tag, returns, types or ENCODINGS
        )

    yield read("/api/", "CoreAPIVersions", "core", f"{META}.APIVersions")
    yield read("/apis/", "APIVersions", "apis", f"{META}.APIGroupList")
    info = "io.k8s.apimachinery.pkg.version.Info"
    yield read("/version/", "CodeVersion", "version", info, TEXT[0])
    issuer = "ServiceAccountIssuerOpenID"
    yield read("/openid/v1/jwks/", issuer + "Keyset", "openid", None, "application/jwk-set+json")
    well_known = "/.well-known/openid-configuration/"
    yield read(well_known, issuer + "Configuration", "WellKnown", None, TEXT[0])
    for group in sorted({group for group, _ in versions if group}):
        yield read(
            f"/apis/{group}/", group_word(group) + "APIGroup", tag(group), f"{META}.APIGroup"
        )
    for group, version in sorted(versions):
        name = group_word(group) + _title(version) + "APIResources"
        path = root_path(group, version) + "/"
        yield read(path, name, tag(group, version), f"{META}.APIResourceList")
