"""What an endpoint shows of an object and takes back: the whole of it, or its Scale."""

from functools import cache

from kubestage import codec, schema
from kubestage.api import metadata as meta
from kubestage.api import names
from kubestage.api.errors import ApiError, bad_request, conflict, invalid
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import GroupResource, GroupVersionKind, Object, clone, dig
from kubestage.api.selectors import format_label_selector
from kubestage.managedfields import FieldManager, merge_scale_entries, scale_entries
from kubestage_registry.served import Served
from kubestage_registry.store.preconditions import mismatch, unmet

SCALE = GroupVersionKind("autoscaling", "v1", "Scale")
_SCALE_METADATA = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")
_UNSET = -(2**31)
"""The count that a patch of a custom resource's Scale starts from, if the object has none."""


class View:
    def __init__(self, served: Served, subresource: str) -> None:
        self.served = served
        self.subresource = subresource
        self.gvk = served.gvk

    @property
    def field_manager(self) -> FieldManager:
        return self.served.field_manager(self.subresource)

    def accept(self, obj: Object, unknown: list[str] | None = None) -> Object:
        return self.served.accept(obj, unknown)

    def show(self, obj: Object, with_owners: bool = False) -> Object:
        return obj

    def reviewed(self, obj: Object) -> Object:
        """What validating admission sees."""
        return obj

    def fold(self, shown: Object, old: Object) -> Object:
        """The new object, from the old one and what the client made of its view."""
        return shown


@cache
def builtin_manager(gvk: GroupVersionKind, subresource: str) -> FieldManager:
    """For a kind that is sent but not stored."""

    def schema_of(api_version: str) -> Object | None:
        known = api_version == gvk.api_version
        return schema.definitions()[schema.definition_name(gvk)] if known else None

    return FieldManager(gvk, schema_of, subresource=subresource)


class ScaleView(View):
    def __init__(self, served: Served) -> None:
        super().__init__(served, "scale")
        self.gvk = SCALE
        self._paths = served.strategy.scale

    @property
    def field_manager(self) -> FieldManager:
        return builtin_manager(SCALE, "scale")

    def accept(self, obj: Object, unknown: list[str] | None = None) -> Object:
        return codec.conform(obj, SCALE, unknown)

    def show(self, obj: Object, with_owners: bool = False) -> Object:
        scale, path = self.reviewed(obj), self._paths.spec_replicas
        if self.served.resource.custom and dig(obj, *path) is None:
            if not with_owners:
                raise self._unset("does not exist")
            scale["spec"]["replicas"] = _UNSET
        if with_owners and (entries := scale_entries(obj, path)):
            scale["metadata"]["managedFields"] = entries
        return scale

    def reviewed(self, obj: Object) -> Object:
        paths = self._paths
        metadata = {key: obj["metadata"][key] for key in _SCALE_METADATA if key in obj["metadata"]}
        if paths.selector is None:
            selector = format_label_selector(dig(obj, "spec", "selector") or {})
        else:
            selector = paths.selector(obj)
        return self.accept(
            {
                "kind": SCALE.kind,
                "apiVersion": SCALE.api_version,
                "metadata": metadata,
                "spec": {"replicas": dig(obj, *paths.spec_replicas)},
                "status": {"replicas": dig(obj, *paths.status_replicas), "selector": selector},
            }
        )

    def _unset(self, how: str) -> ApiError:
        return bad_request(
            f'the spec replicas field ".{".".join(self._paths.spec_replicas)}" {how}'
        )

    def _check_built_in(self, metadata: Object, replicas: int, old: Object) -> None:
        if failed := unmet({"uid": metadata.get("uid")}, old):
            resource = self.served.resource
            scale = GroupResource(resource.group, f"{resource.plural}/scale")
            raise conflict(scale, metadata["name"], mismatch(*failed))
        errors = list(meta.metadata_errors(metadata, names.dns_subdomain, "namespace" in metadata))
        if replicas < 0:
            why = "must be greater than or equal to 0"
            errors.append(FieldError.invalid("spec.replicas", replicas, why))
        if errors:
            raise invalid(SCALE.group, SCALE.kind, metadata["name"], errors)

    def fold(self, shown: Object, old: Object) -> Object:
        metadata, replicas = shown["metadata"], shown["spec"].get("replicas", 0)
        if not self.served.resource.custom:
            self._check_built_in(metadata, replicas, old)
        elif replicas == _UNSET:
            raise self._unset("cannot be empty")
        new = parent = clone(old)
        *steps, last = self._paths.spec_replicas
        for step in steps:
            if not isinstance(parent.get(step), dict):
                parent[step] = {}
            parent = parent[step]
        parent[last] = replicas
        new["metadata"]["managedFields"] = merge_scale_entries(
            old, shown, self._paths.spec_replicas
        )
        if revision := metadata.get("resourceVersion"):
            new["metadata"]["resourceVersion"] = revision
        return new


def view_of(served: Served, subresource: str) -> View:
    return ScaleView(served) if subresource == "scale" else View(served, subresource)
