"""Turns seeds into cases. The same seeds and the same random seed give the same cases."""

import random
from collections import defaultdict
from typing import NamedTuple

from kubestage.schema.structs import OBJECT_META
from tests.conformance.corpus import digest
from tests.conformance.shapes import choices, field_of, form_of, members
from tests.conformance.values import REMOVE, replacements

_POD_TEMPLATE = "io.k8s.api.core.v1.PodTemplateSpec"
_VOLUME_SPEC = "io.k8s.api.core.v1.PersistentVolumeSpec"
# Large structs that many kinds embed. One kind tries every value in them; the rest, one a field.
_EXPLORED_BY = {_POD_TEMPLATE: "PodTemplate", _VOLUME_SPEC: "PersistentVolume"}
_METADATA_CHANGES = (
    *((("name",), name) for name in ("UPPER", "a.b", "a:b", "1a", "x" * 64, "x" * 254)),
    (("generateName",), "Not valid!"),
    (("finalizers",), ["plain"]),
    (("labels",), {"Not valid!": "x"}),
    (("annotations",), {"example.com/other": "x"}),
)


class Case(NamedTuple):
    operation: str
    """create, update, a subresource's name, or one of those in `_whole_object_cases`."""
    edits: tuple = ()
    """Pairs of a path and a value. All but the last only add the parents that the last needs."""

    @property
    def field(self):
        return field_of(self.edits[-1][0]) if self.edits else ""

    @property
    def key(self):
        return digest(list(self))


class Site(NamedTuple):
    """A place in a seed, and what it can be changed to."""

    grafts: tuple
    path: tuple
    values: list
    thorough: bool


class _Walk:
    """Finds the sites of one seed. `met` and `held` are shared by the seeds of its kind."""

    def __init__(self, seed, examples, met, held):
        self.kind, self.examples, self.met, self.held = seed.resource.kind, examples, met, held
        self.tried = set()

    def sites(self, type_, value, path=(), grafts=(), within=(), allowed=(), thorough=True):
        form, inner = form_of(type_)
        if form == "struct" and inner not in within:
            thorough &= _EXPLORED_BY.get(inner, self.kind) == self.kind and inner != OBJECT_META
            for name in members(inner):
                yield from self._field(inner, name, value, path, grafts, (*within, inner), thorough)
        elif form in ("list", "map"):
            steps = range(len(value)) if form == "list" else [(key,) for key in value]
            for position, step in enumerate(steps):
                here, item = (*path, step), value[step if form == "list" else step[0]]
                if position == 0 or form == "map":
                    changed = replacements(inner, item, allowed)
                    changed += [REMOVE] if form == "map" else []
                    yield Site(grafts, here, changed, thorough and position == 0)
                yield from self.sites(inner, item, here, grafts, within, allowed, thorough)

    def _field(self, struct, name, parent, path, grafts, within, thorough):
        here, type_ = (*path, name), members(struct)[name]
        field, present = field_of(here), parent.get(name) is not None
        is_new = field not in self.met
        is_first = (struct, name, present) not in self.tried
        if not (is_new or (is_first and thorough and not grafts) or (present and not grafts)):
            return
        self.tried.add((struct, name, present))
        explored_here = present or field not in self.held
        if explored_here:
            self.met.add(field)
        value = parent[name] if present else self.examples.valid(struct, name)
        allowed = choices(struct, name)
        values = [REMOVE if present else value, *self.examples.seen(struct, name)[:3]]
        values += replacements(type_, value, allowed)
        values = [each for each in _distinct(values) if not present or each != value]
        if is_new or thorough:
            yield Site(grafts, here, values, thorough and is_first and explored_here)
        if present or (is_new and explored_here):
            deeper = grafts if present else (*grafts, (here, value))
            yield from self.sites(type_, value, here, deeper, within, allowed, thorough)


def _distinct(values):
    return list({repr(value): value for value in values}.values())


def _held_fields(value, path=()):
    if isinstance(value, list):
        for item in value:
            yield from _held_fields(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield field_of((*path, key))
            yield from _held_fields(item, (*path, key))


def _site_cases(site, seed, chance):
    resource = seed.resource
    subresources = [each.name for each in resource.subresources if each.kind == resource.gvk]
    updates = ["update"] if "update" in resource.verbs else []
    in_status = site.path[0] == "status" and "status" in subresources
    main, others = ("status", ["create", *updates]) if in_status else ("create", updates)

    def cases(operation, count):
        for value in chance.sample(site.values, min(count, len(site.values))):
            yield Case(operation, (*site.grafts, (site.path, value)))

    if site.thorough:
        yield from cases(main, len(site.values))
    else:
        yield from cases(main if in_status else chance.choice([main, *others]), 1)
    if len(site.path) <= 2 or (site.thorough and not in_status):
        for operation in others:
            yield from cases(operation, 1 if in_status or not site.thorough else 3)
    for subresource in subresources:
        writes_it = subresource == "approval" and in_status
        if subresource != main and (len(site.path) <= 2 or writes_it):
            yield from cases(subresource, 3 if site.thorough and subresource != "status" else 1)


def _whole_object_cases(seed, is_first):
    yield Case("create")
    if "update" not in seed.resource.verbs:
        return
    yield from map(Case, ("read", "update", "table", "delete"))
    if not is_first:
        return
    yield from map(Case, ("update-absent", "delete-orphan", "delete-foreground"))
    yield Case("update", ((("metadata", "resourceVersion"), REMOVE),))
    for path, value in _METADATA_CHANGES:
        yield Case("create", ((("metadata", *path), value),))
        if path != ("name",):
            yield Case("update", ((("metadata", *path), value),))


def _selector_cases(seed):
    def scalars(struct, path):
        for name, type_ in members(struct).items():
            form, inner = form_of(type_)
            if form == "struct" and len(path) < 2 and inner != OBJECT_META:
                yield from scalars(inner, (*path, name))
            elif form in ("string", "bool", "int"):
                yield (*path, name)

    if "list" in seed.resource.verbs:
        for path in scalars(seed.struct, ()):
            yield Case("select", ((path, None),))


def _stalls_the_reference(seed, case):
    """It tries every address in the range for a Service with no name, for minutes."""
    spec = seed.manifest.get("spec", {})
    is_nameless = case.operation == "create" and case.field == "metadata"
    needs_address = "clusterIP" not in spec and spec.get("type") != "ExternalName"
    return seed.resource.kind == "Service" and is_nameless and needs_address


def generate(seeds, examples, random_seed=0):
    """Pairs of a seed and its cases."""
    met, held = defaultdict(set), defaultdict(set)
    for seed in seeds:
        held[seed.kind].update(_held_fields(seed.manifest))
    for seed in seeds:
        is_first = seed.kind not in met
        cases = [*_whole_object_cases(seed, is_first), *(_selector_cases(seed) if is_first else ())]
        walk = _Walk(seed, examples, met[seed.kind], held[seed.kind])
        for site in walk.sites(seed.struct, seed.manifest):
            chance = random.Random(f"{random_seed} {seed.kind} {seed.name} {site.path}")
            cases += _site_cases(site, seed, chance)
        cases = [case for case in cases if not _stalls_the_reference(seed, case)]
        yield seed, list({case.key: case for case in cases}.values())
