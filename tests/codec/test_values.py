"""Single values mean to the codec what they mean to the reference."""

from fractions import Fraction
from itertools import product

import pytest

from kubestage import codec, schema
from kubestage.api.duration import format_duration, parse_duration
from kubestage.api.objects import GroupVersionKind
from kubestage.api.quantity import canonical_quantity, format_quantity, parse_quantity
from kubestage.codec.accept import parse_accept
from kubestage.codec.framing import watch_event
from tests.harness import manifest

DRY_RUN = {"dryRun": "All"}
REVISIONS = "/apis/apps/v1/namespaces/default/controllerrevisions"


def test_quantities_are_canonical_as_in_the_reference(reference):
    numbers = ["0", "1", "+1", "007", "8", "1000", "1024", "1500", "0.5", ".5", "1.", "1.50"]
    numbers += ["1.500", "0.0000000001", "123456789012345678", "9999999999999999999", "1023.9"]
    suffixes = ["", "n", "m", "k", "M", "Ki", "Mi", "Ei", "e3", "E3", "e-2", "e4", "e+6"]
    texts = [number + suffix for number, suffix in product(numbers, suffixes)]
    # Past 10^21 the reference has no suffix left, and drops digits.
    texts = [text for text in texts if parse_quantity(text) < 10**21]
    sizes = [{"name": f"v{i}", "emptyDir": {"sizeLimit": text}} for i, text in enumerate(texts)]
    spec = {"containers": [{"name": "c", "image": "i"}], "volumes": sizes}
    template = manifest("v1", "PodTemplate", "q", template={"spec": spec})
    volumes = reference.create(template, "default", params=DRY_RUN)["template"]["spec"]["volumes"]
    theirs = [volume["emptyDir"]["sizeLimit"] for volume in volumes]
    assert dict(zip(texts, theirs, strict=True)) == {t: canonical_quantity(t) for t in texts}


@pytest.mark.parametrize("text", ["", "1 Gi", "1K", "1ki", "1e", "1.2.3", "1e99999", "9" * 5000])
def test_what_is_not_a_quantity(text):
    with pytest.raises(ValueError, match="quantit"):
        parse_quantity(text)


def test_sums_of_quantities_keep_their_notation():
    assert format_quantity(parse_quantity("1Gi") + parse_quantity("512Mi"), "1Gi") == "1536Mi"
    assert format_quantity(Fraction(-3, 2), "1") == "-1500m"
    assert format_quantity(2000, "1e3") == "2e3"


def test_durations():
    assert [parse_duration(text) for text in ("0", "1h30m", "-.5s")] == [0, 5400, -0.5]
    assert [format_duration(s) for s in (0, 3600, 61.5, 0.0015)] == [
        "0s",
        "1h0m0s",
        "1m1.5s",
        "1.5ms",
    ]
    for text in ("", "5", "1d", "1h 2m", "9999999h"):
        with pytest.raises(ValueError, match="invalid duration"):
            parse_duration(text)


YAML_VALUES = """
words: [y, N, Yes, no, ON, off, oN, true, False, ~, null, Null, nULL, "yes", 'no', =]
numbers: [010, 08, 0o17, 0x1F, -0b11, 1_000, +5, 1e3, 1.0, .5, 1.5e-3, 1., 9223372036854775807]
text: [1:30, 2001-01-01, 2001-01-01T10:00:00Z, 1.2.3, 0x, 1e999, -x, ., _1, 12e03x]
tagged: [!!str 5, !!int "5", !!float 1, !!binary aGk=, !custom 5]
keys: {1: a, true: b, 1.5: c, n: d}
base: &base {a: 1, b: 2}
more: &more {b: 3, c: 4}
merged: {<<: [*base, *more], a: 0}
merged-last: {a: 0, <<: *base}
quoted: {"<<": 1}
block: |
  one
   two
folded: >-
  one
  two
empty:
"""


def test_yaml_means_what_it_means_to_the_reference(reference):
    indented = YAML_VALUES.replace("\n", "\n  ")
    body = f"metadata: {{name: r}}\nrevision: 1\ndata:{indented}"
    reply = reference.request("POST", REVISIONS, body, content_type=codec.YAML, params=DRY_RUN)
    ours = codec.parse(body.encode(), codec.YAML).value["data"]
    assert codec.encode(ours, codec.YAML) == codec.encode(reply.ok()["data"], codec.YAML)


def test_watch_frames_are_the_reference_s(reference):
    path = "/api/v1/namespaces"
    params = {"watch": "true", "timeoutSeconds": 1, "fieldSelector": "metadata.name=default"}
    obj = reference.request("GET", f"{path}/default").ok()
    for media_type in (codec.JSON, codec.PROTOBUF):
        with reference.stream("GET", path, params=params, headers={"Accept": media_type}) as reply:
            first = next(reply.iter_bytes())
        assert watch_event("ADDED", codec.encode(obj, media_type), media_type) == first


def test_nulls_become_zero_values_and_empty_values_go():
    role = {"metadata": {"labels": {"a": None}, "name": ""}, "rules": [None, {"verbs": [None]}]}
    assert codec.conform(role, GroupVersionKind("rbac.authorization.k8s.io", "v1", "Role")) == {
        "metadata": {"labels": {"a": ""}},
        "rules": [{"verbs": None}, {"verbs": [""]}],
    }


def test_accept_is_ranked_by_quality_then_by_precision():
    ranked = parse_accept("*/*, text/html;q=0.2, Application/JSON; as=Table;v=v1, nonsense")
    assert [(each.media_type, each.params) for each in ranked] == [
        ("application/json", {"as": "Table", "v": "v1"}),
        ("*/*", {}),
        ("text/html", {}),
    ]


def served(**settings):
    config = {key.replace("__", "/"): value for key, value in settings.items()}
    return {f"{r.gvk.api_version}/{r.plural}" for r in schema.builtin_resources(config)}


def test_the_narrowest_runtime_setting_wins():
    usual = served()
    assert served(api__all="false", api__v1="true") == {n for n in usual if n.startswith("v1/")}
    assert usual - served(batch__v1="false", batch__v1__jobs="") == {"batch/v1/cronjobs"}
    assert {"beta" in name for name in served(api__beta="true") - usual} == {True}
    assert served(extensions__v1beta1="false") == usual
    for key, value in (("bach__v1", "false"), ("batch__v9", "true"), ("batch__v1", "maybe")):
        with pytest.raises(ValueError, match=key.replace("__", "/")):
            served(**{key: value})
