"""Bad input is a 400 that names the cause, and untidy input reads as clean input does."""

from random import Random

import pytest

from kubestage import codec
from kubestage.api.errors import ApiError
from kubestage.api.objects import GroupVersionKind
from kubestage.codec import JSON, MAX_DEPTH, PROTOBUF, YAML

POD = GroupVersionKind("", "v1", "Pod")
TYPE = {"kind": "Pod", "apiVersion": "v1"}
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
TOWER = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(300))


def refusal(action, *arguments):
    with pytest.raises(ApiError) as caught:
        action(*arguments)
    assert caught.value.code == 400
    return caught.value.message


@pytest.mark.parametrize(
    ("media_type", "body", "cause"),
    [
        (JSON, "", "line 1"),
        (JSON, '{"a": 1,\n}', "line 2"),
        (JSON, "{} {}", "Extra data"),
        (JSON, '{"a": NaN}', "out of range"),
        (JSON, '{"a": 1e999}', "out of range"),
        (JSON, "9" * 100_000, "out of range"),
        (JSON, "[" * 1_000_000, "max depth"),
        (JSON, "[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1), "max depth"),
        (YAML, "a: 1\n\tb: 2", "line 2"),
        (YAML, "[" * 1_000_000, "depth"),
        (YAML, "\u00e9:\n\tb: 2", "indent with spaces"),
        (JSON, "```json\n{}\n```", "Markdown fence"),
        (YAML, BOMB, "excessive aliasing"),
        (YAML, TOWER, "max depth"),
        (YAML, "a: &a [*a]", "contains itself"),
        (YAML, "a: .inf", "not a number that JSON can hold"),
        (YAML, "a: !!int x", "!!int"),
        (YAML, "? [a]\n: 1", "a key must be"),
        (YAML, "<<: 1", "merges a map"),
        (YAML, b"a: \xff", "utf-8"),
        (YAML, "a: \0", "control characters"),
        (PROTOBUF, "{}", "does not start with"),
        (PROTOBUF, b"k8s\0\x12\x05a", "unexpected EOF"),
        (PROTOBUF, b"k8s\0" + b"\x08\0" * 1_000_000, "too many fields"),
        (PROTOBUF, b"k8s\0\x0a\x03\x12\x01X", 'no kind "X"'),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_refused(media_type, body, cause):
    data = body if isinstance(body, bytes) else body.encode()
    assert cause in refusal(codec.parse, data, media_type)


@pytest.mark.parametrize("media_type", [JSON, YAML])
def test_the_deepest_value_allowed_can_be_written_again(media_type):
    body = b"[ " * MAX_DEPTH + b"]" * MAX_DEPTH
    wrapped = {"items": [codec.parse(body, media_type).value]}
    assert codec.encode(wrapped, JSON).count(b"[") == MAX_DEPTH + 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("media_type", "text"),
    [
        (JSON, '\n{"a":\n"\u00e9\\nb\\n"}\n\n'),
        (YAML, "# note\n---\n\n---\na: |\n \u00e9\n b\n---\n"),
    ],
)
def test_as_editors_save_it(media_type, text, newline, encoding):
    body = text.replace("\n", newline).encode(encoding)
    assert codec.parse(body, media_type) == codec.Parsed({"a": "\u00e9\nb\n"})


@pytest.mark.parametrize("rest", ["b: 2", "]["])
def test_a_second_document_brings_a_warning(rest):
    parsed = codec.parse(f"a: 1\n---\n{rest}".encode(), YAML)
    assert parsed.value == {"a": 1}
    assert "only the first" in parsed.warnings[0]


@pytest.mark.parametrize("body", [b'"a\xff"', b'"a\\ud800"'])
def test_broken_unicode_is_replaced_with_a_warning(body):
    parsed = codec.parse(body, JSON)
    assert parsed.value == "a\ufffd"
    assert "U+FFFD" in parsed.warnings[0]


def test_broken_unicode_in_protobuf_is_replaced():
    wire = codec.to_protobuf(TYPE | {"metadata": {"name": "a?", "labels": {"k?": "v?"}}})
    metadata = codec.from_protobuf(wire.replace(b"?", b"\xff"))["metadata"]
    assert metadata == {"name": "a\ufffd", "labels": {"k\ufffd": "v\ufffd"}}


@pytest.mark.parametrize(
    ("media_type", "body"),
    [
        (JSON, b'{"a": [{"b": 1, "b": ":"}]}'),
        (JSON, b'{"a": [{"b": 1, "b": "\\u003a"}]}'),
        (YAML, b"a:\n- b: 1\n  b: ':'"),
    ],
)
def test_duplicate_keys_are_found(media_type, body):
    expected = codec.Parsed({"a": [{"b": ":"}]}, ['duplicate field "a[0].b"'])
    assert codec.parse(body, media_type) == expected


def test_integers_are_exact_up_to_64_bits():
    numbers = codec.parse(b"[9223372036854775807, 9223372036854775808]", JSON).value
    assert [(type(n), n) for n in numbers] == [(int, 2**63 - 1), (float, 2.0**63)]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ([], "spec: cannot unmarshal array"),
        ({"priority": "1"}, "spec.priority: cannot unmarshal string"),
        ({"priority": True}, "spec.priority: cannot unmarshal bool"),
        ({"priority": 2**31}, "number 2147483648 into a field of type int32"),
        ({"priority": 1.5}, "number 1.5"),
        ({"nodeSelector": {"a": 1}}, "spec.nodeSelector.a: cannot unmarshal number"),
        ({"containers": [{}, {"args": "x"}]}, "spec.containers[1].args: cannot unmarshal string"),
        ({"overhead": {"cpu": "lots"}}, "spec.overhead.cpu: quantities must match"),
    ],
)
def test_a_wrong_type_names_its_field(spec, cause):
    assert cause in refusal(codec.conform, {"spec": spec}, POD)


@pytest.mark.parametrize(
    "time", ["", "2024-02-30T00:00:00Z", "2024-01-01", "0001-01-01T00:00:00+01:00"]
)
def test_a_wrong_time_names_its_field(time):
    message = refusal(codec.conform_metadata, {"creationTimestamp": time})
    assert message.startswith("metadata.creationTimestamp: parsing time")


def test_unknown_fields_are_dropped_and_named():
    unknown = []
    pod = codec.conform({"Spec": 1, "spec": {"containers": [{"nmae": "a"}]}}, POD, unknown)
    assert unknown == ['unknown field "Spec"', 'unknown field "spec.containers[0].nmae"']
    assert pod["spec"] == {"containers": [{"name": "", "resources": {}}]}


def test_damaged_protobuf_is_read_or_refused_and_nothing_else():
    metadata = {"creationTimestamp": "2024-01-01T00:00:00Z", "managedFields": [{"fieldsV1": {}}]}
    container = {"resources": {"limits": {"cpu": "1"}}, "livenessProbe": {"httpGet": {"port": "a"}}}
    wire = codec.to_protobuf(TYPE | {"metadata": metadata, "spec": {"containers": [container]}})
    random, outcomes = Random(1), set()
    for _ in range(3000):
        damaged = bytearray(wire)
        damaged[random.randrange(len(wire))] = random.randrange(256)
        try:
            codec.encode(codec.parse(bytes(damaged), PROTOBUF).value, JSON)
            outcomes.add(200)
        except ApiError as error:
            outcomes.add(error.code)
    assert outcomes == {200, 400}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("".join(f"%TAG !a{n}! a\r" for n in range(101)) + "--- {}", "100 %TAG directives"),
        (f"%TAG ! {'a' * 1000}\n--- !a b", "a tag may have 1000 characters"),
    ],
    ids=["many", "long"],
)
def test_tags_are_limited(body, cause):
    assert cause in refusal(codec.parse, body.encode(), YAML)


def test_text_may_mention_tag_directives():
    value = codec.parse(b"a: |\n" + b" %TAG ! a\n" * 200, YAML).value
    assert value == {"a": "%TAG ! a\n" * 200}


@pytest.mark.parametrize(
    ("media_type", "form"), [(JSON, '{{"{}": {{{}}}}}'), (YAML, "? {}\n: {{{}}}")]
)
def test_notes_do_not_repeat_a_long_key(media_type, form):
    members = ", ".join(f'"{n % 200}": 1' for n in range(1000))
    parsed = codec.parse(form.format("k" * 100_000, members).encode(), media_type)
    assert len(parsed.duplicates) == 100
    assert parsed.duplicates[7] == f'duplicate field "{"k" * 400}....7"'


def test_a_key_that_is_repeated_many_times_leaves_room_to_note_another():
    body = "{" + '"a": 1,' * 500 + '"b": 1, "b": 1}'
    notes = codec.parse(body.encode(), JSON).duplicates
    assert notes == ['duplicate field "a"', 'duplicate field "b"']


@pytest.mark.parametrize("amount", ["1e1001", "1000e1000", "1" * 1001])
def test_a_quantity_past_a_limit_names_it(amount):
    assert "1000" in refusal(codec.conform, {"spec": {"overhead": {"cpu": amount}}}, POD)


def test_no_kind_has_a_very_long_version():
    assert "no kind" in refusal(codec.conform, {}, GroupVersionKind("g" * 1000, "v1", "Status"))
