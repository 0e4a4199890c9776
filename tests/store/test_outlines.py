"""A pod's outline tells selectors and the Node authorizer all that the whole pod would."""

from random import Random

import orjson
import pytest

from kubestage import codec, schema
from kubestage.api.objects import GroupVersionKind
from kubestage.codec.wire import delimited
from kubestage_authz.graph import _pod_links
from kubestage_registry.builtin import builtin_families
from kubestage_registry.kinds import pods
from kubestage_registry.storage.entry import Entry
from kubestage_registry.storage.flaws import Unreadable
from tests.codec.generated import generate

POD = GroupVersionKind("", "v1", "Pod")


@pytest.fixture(scope="module")
def family():
    strategy = pods.strategy(allow_privileged=True)
    families = builtin_families(schema.all_resources(), lambda _: strategy, {})
    return next(each for each in families if each.collection == "pods")


def stored(seed):
    pod = codec.conform(generate("io.k8s.api.core.v1.Pod", Random(seed)), POD)
    pod["metadata"] |= {"name": "web", "namespace": "shop"}
    return codec.to_protobuf(pod | {"apiVersion": "v1", "kind": "Pod"})


def links(facts):
    found = _pod_links(orjson.loads(facts.json))
    return found and (found.owner, set(found.keys))


def test_it_has_the_same_labels_fields_and_links(family):
    plurals = set()
    for seed in range(150):
        outline = Entry("shop/web", stored(seed), 7).outline(family)
        whole = Entry("shop/web", stored(seed), 7).facts(family)
        assert len(outline.json) < len(whole.json)
        assert (outline.labels, outline.fields) == (whole.labels, whole.fields)
        assert links(outline) == links(whole)
        plurals |= {key[0] for key in (links(whole) or ((), ()))[1]}
    assert len(plurals) == 6


def test_it_is_not_kept_beside_the_whole(family):
    entry = Entry("shop/web", stored(1), 7)
    first = entry.outline(family)
    assert entry.outline(family) is first
    entry.facts(family)
    assert (entry.outline(family), entry.outlined) == (first, None)


def test_damage_outside_it_makes_the_pod_unreadable_all_the_same(family):
    container = {"name": "a", "resources": {"limits": {"cpu": "17m"}}}
    metadata = {"name": "web", "namespace": "shop"}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
    data = codec.to_protobuf(pod | {"spec": {"containers": [container]}})
    assert Entry("shop/web", data, 7).selectable(family).fields["spec.restartPolicy"] == "Always"
    for key, value in (
        ("shop/web", data.replace(delimited(1, b"17m"), delimited(1, b"m17"))),
        ("shop/other", data),
    ):
        with pytest.raises(Unreadable):
            Entry(key, value, 7).selectable(family)
