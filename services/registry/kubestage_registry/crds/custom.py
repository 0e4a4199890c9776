"""Turns a definition into a family of resources for the generic store."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from zlib import crc32

from kubestage import offloop
from kubestage.api.errors import forbidden, invalid
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import GroupVersionKind, Object, dig
from kubestage.api.resources import Resource, Subresource
from kubestage.codec.formats import plain_json, with_plain_numbers
from kubestage.discovery.versions import version_rank
from kubestage_registry.crds.columns import as_text, table_of
from kubestage_registry.crds.conversion import Webhook
from kubestage_registry.crds.objects.pruning import conform_custom, defaulter
from kubestage_registry.crds.objects.validator import Validator
from kubestage_registry.crds.structure import KEEPS_UNKNOWN, fingerprint
from kubestage_registry.family import Family, Version
from kubestage_registry.rules.kinds import kind
from kubestage_registry.store.parents import DEFINITION_TERMINATING
from kubestage_registry.strategy import Create, Scale, Strategy, Update, Write, keep_spec

_VERBS = ("delete", "deletecollection", "get", "list", "patch", "create", "update", "watch")
_SUBRESOURCE_VERBS = ("get", "patch", "update")
_SCALE = GroupVersionKind("autoscaling", "v1", "Scale")
_ANYTHING = {"type": "object", KEEPS_UNKNOWN: True}


def tag_of(crd: Object) -> str:
    """Changes when, and only when, the family has to be made again."""
    # A store that was restored can give one generation to two specs.
    content = crc32(fingerprint(crd["status"]["acceptedNames"]) + fingerprint(crd["spec"]))
    return f"{crd['metadata']['uid']}/{crd['metadata'].get('generation', 0)}/{content:x}"


def family_of(crd: Object, webhook: Webhook | None, is_terminating: Callable[[], bool]) -> Family:
    """Schemas are compiled when an object first needs them, so this is quick for any definition."""
    group, declared = crd["spec"]["group"], crd["spec"]["versions"]
    versions = {
        f"{group}/{version['name']}": _Custom(crd, version, is_terminating).version()
        for version in declared
    }

    async def convert(objects: Sequence[Object], api_version: str) -> list[Object]:
        if webhook and objects:
            asking = partial(webhook.convert, with_plain_numbers(list(objects)), api_version)
            objects = with_plain_numbers(await offloop.on_loop(asking))
        conform = versions[api_version].conform
        return [conform(obj | {"apiVersion": api_version}, None) for obj in objects]

    return Family(versions, f"{group}/{_storage_version(crd)}", convert, tag_of(crd), plain_json)


def _storage_version(crd: Object) -> str:
    return next(str(each["name"]) for each in crd["spec"]["versions"] if each["storage"])


class _Custom:
    """One version of a custom resource."""

    def __init__(self, crd: Object, version: Object, is_terminating: Callable[[], bool]) -> None:
        self._crd = crd
        self._version = version
        self._is_terminating = is_terminating
        self._subresources = version.get("subresources") or {}
        self._schema = dig(version, "schema", "openAPIV3Schema") or _ANYTHING

    def version(self) -> Version:
        pruned_by = _ANYTHING if self._crd["spec"].get("preserveUnknownFields") else self._schema
        return Version(
            self._resource(),
            self._strategy(),
            partial(conform_custom, pruned_by),
            self._published_schema,
            self._version["served"],
        )

    def _resource(self) -> Resource:
        spec, names = self._crd["spec"], self._crd["status"]["acceptedNames"]
        gvk = GroupVersionKind(spec["group"], self._version["name"], names["kind"])
        return Resource(
            group=gvk.group,
            version=gvk.version,
            plural=spec["names"]["plural"],
            singular=names.get("singular", ""),
            kind=gvk.kind,
            list_kind=names.get("listKind") or f"{gvk.kind}List",
            namespaced=spec["scope"] == "Namespaced",
            verbs=_VERBS,
            short_names=tuple(names.get("shortNames", ())),
            categories=tuple(names.get("categories", ())),
            subresources=tuple(
                Subresource(name, kind, _SUBRESOURCE_VERBS)
                for name, kind in (("status", gvk), ("scale", _SCALE))
                if name in self._subresources
            ),
            storage_prefix=f"{gvk.group}/{spec['names']['plural']}",
            storage_kind=gvk._replace(version=_storage_version(self._crd)),
            custom=True,
            deprecation=self._deprecation(gvk),
        )

    def _deprecation(self, gvk: GroupVersionKind) -> str:
        if not self._version.get("deprecated"):
            return ""
        current = [
            v["name"]
            for v in self._crd["spec"]["versions"]
            if v["served"] and not v.get("deprecated")
        ]
        best = min([gvk.version, *current], key=version_rank)
        advice = f"; use {gvk.group}/{best} {gvk.kind}" if best != gvk.version else ""
        usual = f"{gvk.api_version} {gvk.kind} is deprecated{advice}"
        return str(self._version.get("deprecationWarning", usual))

    def _published_schema(self) -> Object:
        fields = [{"fieldPath": path} for path in _selectable(self._version)]
        return self._schema | {"x-kubernetes-selectable-fields": fields} if fields else self._schema

    def _strategy(self) -> Strategy:
        uncounted = {"apiVersion", "metadata"} | ({"status"} & self._subresources.keys())
        status = Update(_keep_all_but_status, self._status_errors)
        return kind(
            defaults=lambda obj: self._defaulter(obj),
            generation=lambda obj: fingerprint(
                {k: v for k, v in obj.items() if k not in uncounted}
            ),
            prefixed_finalizers=False,
            rechecks_prefix=False,
            create=Create(self._refuse_if_terminating, self._errors),
            update=Update(validate=self._errors),
            subresources={"status": status} if "status" in self._subresources else {},
            scale=_scale(self._subresources["scale"]) if "scale" in self._subresources else Scale(),
            unconditional_update=False,
            fields={path: partial(_text_at, path) for path in self._indexed_paths()},
            table=table_of(self._version),
        )

    def _indexed_paths(self) -> list[str]:
        """The cache reads every version's selectable fields through the storage version."""
        versions = self._crd["spec"]["versions"] if self._version["storage"] else [self._version]
        return [path for version in versions for path in _selectable(version)]

    @offloop.kept
    def _validator(self) -> Validator:
        return Validator(self._schema, self._subresources.get("scale"))

    @offloop.kept
    def _defaulter(self) -> Callable[[Object], None]:
        return defaulter(self._schema)

    def _errors(self, obj: Object, old: Object | None = None) -> Iterable[FieldError]:
        kind = self._crd["status"]["acceptedNames"]["kind"]
        if obj["kind"] != kind:
            wrong = FieldError.invalid("kind", obj["kind"], f"must be {kind}")
            name = obj["metadata"].get("name", "")
            raise invalid(self._crd["spec"]["group"], obj["kind"], name, [wrong])
        return self._validator.errors(obj, old)

    def _status_errors(self, obj: Object, old: Object) -> Iterable[FieldError]:
        return self._validator.status_errors(obj, old)

    def _refuse_if_terminating(self, obj: Object, write: Write) -> None:
        if self._is_terminating():
            name = obj["metadata"].get("name", "")
            raise forbidden(write.resource.group_resource, name, DEFINITION_TERMINATING)


def _keep_all_but_status(new: Object, old: Object, write: Write) -> None:
    keep_spec(new, old, write)
    managed = {"managedFields": new["metadata"].get("managedFields", [])}
    new["metadata"] = old["metadata"] | managed


def _selectable(version: Object) -> list[str]:
    return [field["jsonPath"].removeprefix(".") for field in version.get("selectableFields", ())]


def _text_at(path: str, obj: Object) -> str:
    value = dig(obj, *path.split("."))
    return "" if value is None else as_text(value)


def _scale(paths: Object) -> Scale:
    selector = paths.get("labelSelectorPath", "").removeprefix(".")
    return Scale(
        tuple(paths["specReplicasPath"].split(".")[1:]),
        tuple(paths["statusReplicasPath"].split(".")[1:]),
        partial(_text_at, selector) if selector else lambda _: "",
    )
