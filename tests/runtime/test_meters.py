"""A `Spread` shows what prometheus_client's own histogram would."""

from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import REGISTRY, Histogram

from kubestage.meters import Spread

BUCKETS = (0.5, 1, 2.5)


def shown(histogram):
    [family] = histogram.collect()
    return [
        (each.name, each.labels, None if each.name.endswith("_created") else each.value)
        for each in family.samples
    ]


@settings(derandomize=True, max_examples=30)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from([0, *BUCKETS, 0.75, 99]))))
def test_a_dated_spread_has_a_histograms_samples(observed):
    theirs = Histogram("some_seconds", "Help.", ("kind",), buckets=BUCKETS, registry=None)
    REGISTRY.unregister(ours := Spread("some_seconds", "Help.", ("kind",), BUCKETS, dated=True))
    for turn, (label, value) in enumerate(observed):
        theirs.labels(label).observe(value)
        if turn % 2:
            ours.observe(value, label)
        else:
            ours.labels(label).observe(value)
    assert shown(ours) == shown(theirs)
