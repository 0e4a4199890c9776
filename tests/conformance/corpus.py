"""The seeds, and the valid values that they teach.

A seed is stored for real while its updates are tried, so it must be harmless: a webhook or a
policy in one has to match nothing. `$NS` stands for its namespace, `status` is written through
the subresource, and a list as `apiVersion` makes one seed for each.
"""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import orjson
import yaml

from kubestage.api.objects import GroupVersionKind
from kubestage.api.resources import Resource
from kubestage.schema import all_resources, definition_name
from tests.conformance.shapes import choices, form_of, members, needed

_PLAIN = {
    "string": "plain",
    "int": 1,
    "bool": True,
    "float64": 1.5,
    "bytes": "cGxhaW4=",
    "quantity": "1",
    "int_or_string": 1,
    "time": "2020-01-02T03:04:05Z",
    "micro_time": "2020-01-02T03:04:05.000006Z",
    "duration": "1m0s",
    "raw": {"plain": 1},
}


class _Loader(yaml.CSafeLoader):
    """Leaves times as text."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_yaml_str)


def digest(value):
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:20]


@dataclass(frozen=True)
class Seed:
    file: str
    resource: Resource
    manifest: dict

    @cached_property
    def struct(self):
        return definition_name(self.resource.gvk)

    @property
    def name(self):
        return self.manifest.get("metadata", {}).get("name", "")

    @property
    def kind(self):
        return f"{self.resource.kind} {self.manifest['apiVersion']}"


def load_seeds(folder=""):
    resources = {resource.gvk: resource for resource in all_resources()}
    seeds = []
    for file in sorted(Path(__file__).with_name("seeds").joinpath(folder).glob("*.yaml")):
        for document in filter(None, yaml.load_all(file.read_text(), _Loader)):
            versions = document["apiVersion"]
            for version in [versions] if isinstance(versions, str) else versions:
                resource = resources[GroupVersionKind.of(version, document["kind"])]
                seeds.append(Seed(file.stem, resource, document | {"apiVersion": version}))
    return seeds


class Examples:
    """What the seeds hold in each field of each struct."""

    def __init__(self, seeds):
        self._seen = defaultdict(list)
        for seed in seeds:
            self._learn(seed.struct, seed.manifest)

    def _learn(self, type_, value):
        form, inner = form_of(type_)
        if form in ("list", "map"):
            for item in value.values() if form == "map" else value:
                self._learn(inner, item)
        elif form == "struct":
            for name, member in members(inner).items():
                if (part := value.get(name)) is not None:
                    if part not in self._seen[inner, name]:
                        self._seen[inner, name].append(part)
                    self._learn(member, part)

    def seen(self, struct, name):
        return self._seen.get((struct, name), [])

    def valid(self, struct, name):
        """A value for a field: from a seed if any has one, else built from the schema."""
        known = [value for value in self.seen(struct, name) if value not in ([], {})]
        return known[0] if known else self.build(members(struct)[name], choices(struct, name))

    def build(self, type_, allowed=()):
        form, inner = form_of(type_)
        if form == "struct":
            return {name: self.valid(inner, name) for name in needed(inner)}
        if form in ("list", "map"):
            item = self.build(inner, allowed)
            return [item] if form == "list" else {"plain": item}
        return allowed[0] if allowed else _PLAIN[form]
