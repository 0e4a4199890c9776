"""What was compiled for a definition is freed when that is replaced or deleted."""

import gc
import weakref

from kubestage_registry import catalog
from kubestage_registry.crds import serving
from kubestage_registry.storage import collection
from kubestage_registry.storage.collection import Collection
from kubestage_registry.storage.entry import Entry
from tests.crds.widgets import CRDS, INTEGER, definition, record, ruled, version
from tests.embedded.objects import widget
from tests.harness.patchable import kube_server  # noqa: F401


def test_a_definition_is_freed(kube, monkeypatch):
    families, family_of = weakref.WeakSet(), serving.family_of

    def noted(*arguments):
        families.add(family := family_of(*arguments))
        return family

    def alive():
        gc.collect()
        return len(families)

    monkeypatch.setattr(serving, "family_of", noted)
    monkeypatch.setattr(catalog, "_REMEMBER_SECONDS", 0.05, raising=False)
    monkeypatch.setattr("kubestage_registry.store.select._WORTH_AN_INDEX", 0)
    for name in ("v1beta1", "v1alpha1"):
        schema = record(spec=ruled(record(size=INTEGER), "self.size > 0"))
        versions = version(schema=schema), version(name, schema, storage=False)
        kube.apply(definition(*versions, group="example.com"))
        kube.apply(widget(name, size=1))
        if name == "v1beta1":
            kube.request("GET", f"/apis/example.com/{name}/widgets?labelSelector=a%3Db")
    kube.wait(lambda: alive() == 1)
    kube.request("DELETE", f"{CRDS}/widgets.example.com")
    kube.wait(lambda: alive() == 0)


def test_large_changes_are_not_kept_past_their_time(monkeypatch):
    large, small = Collection("large", 0), Collection("small", 0)
    for revision in range(1, 11):
        large.put("a", Entry("a", bytes(1 << 20), revision), revision)
        small.put("a", Entry("a", bytes(1000), revision), revision)
    large.trim()
    assert len(large.changes_since(large.floor)) == 10
    monkeypatch.setattr(collection, "_KEEP_SECONDS", -1)
    large.trim()
    small.trim()
    assert (large.floor, small.floor) == (10, 0)
