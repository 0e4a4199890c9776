"""Writes YAML in block style with sorted keys, quoted so that any YAML reader agrees."""

import re
from typing import Any

import yaml

from kubestage import offloop
from kubestage.codec.yamlscalars import plain_scalar

_OTHER_LINE_BREAK = re.compile("[\x85\u2028\u2029]")
_UNFOLDED = 1 << 30


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    offloop.charge(20)
    try:
        is_plain = isinstance(plain_scalar(text), str)
    except ValueError:
        is_plain = False
    style = None
    # A block that keeps blank lines at its end would need an end-of-document marker.
    if not is_plain or text == "\n" or text.endswith("\n\n") or _OTHER_LINE_BREAK.search(text):
        style = '"'
    elif "\n" in text:
        style = "|"
    elif text[0].isdigit() and dumper.resolve(yaml.ScalarNode, text, (True, False))[-3:] != "str":  # type: ignore[no-untyped-call]
        style = '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", str(text), style)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_multi_representer(str, _represent_text)


def dump_yaml(value: Any) -> bytes:
    return yaml.dump(value, Dumper=_Dumper, encoding="utf-8", allow_unicode=True, width=_UNFOLDED)
