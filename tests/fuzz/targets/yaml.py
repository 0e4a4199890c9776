"""YAML is read or refused, and what we write reads back the same, here and in PyYAML."""

import yaml

from kubestage import codec
from kubestage.api.objects import GroupVersionKind
from kubestage.codec import YAML, Malformed
from kubestage.codec.framing import list_chunks
from kubestage.codec.yamlwriter import dump_yaml
from tests.fuzz.objects import pod

COVERED = ("kubestage.codec",)
WORDS = (
    *("&a ", "*a", "<<: ", "? ", "- ", ": ", "|", ">-", "|+2", "---\n", "...\n", "%YAML 1.1\n"),
    *("%TAG ! x\n", "!!binary ", "!!int ", "!!float ", "!!null ", "!!bool ", "!<%ff> ", "! "),
    *("0x", "0o", "0b", "1e3", ".inf", "1_0", "1:30", "2001-01-01", "yes", "~", "=", "\\u", "\\x"),
    *("\ufeff", "\u2028", "\x85", "\r", "kind", "9223372036854775808"),
)
_LIST = GroupVersionKind("", "v1", "List")


def seeds():
    yield dump_yaml(pod())
    yield dump_yaml({"a": "two\nlines\n", "b": [" x", "", 1.5, None, True], "010": {}})
    yield "a: &a {b: [1, 0x1f, no]}\nc: {<<: [*a], b: !!binary YQ==, b: 2}\n---\n- >\n  x\n"
    yield '{"a": 1}'
    yield "a: 1".encode("utf-16")


def check(data):
    text = data.decode(errors="replace")
    _survives_writing({text: text})
    try:
        value = codec.parse(data, YAML).value
    except Malformed:
        return
    codec.check_depth(value)
    if isinstance(value, dict) and len(data) < 200:
        _survives_writing(value)


def _survives_writing(obj):
    written = dump_yaml(obj)
    assert codec.load_yaml(written) == [obj]
    assert yaml.load(written, yaml.CSafeLoader) == obj
    listed = b"".join(list_chunks(_LIST, {}, [written], YAML, keep_type=True))
    assert codec.load_yaml(listed)[0]["items"] == [obj]
