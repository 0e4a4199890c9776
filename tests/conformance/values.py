"""What a field is changed to: other valid values, boundaries and mistakes."""

import re

from tests.conformance.shapes import form_of

REMOVE = "<remove>"

_SCALARS = {
    "string": ["", "other", "Not valid!", "example.com/Other", "a.b", "x" * 64, "x" * 300],
    "int": [0, -1, 1, 101, 65536, 2**31 - 1],
    "bool": [True, False],
    "float64": [0, -1.5],
    "bytes": ["", "b3RoZXI="],
    "quantity": ["0", "-1", "0.5", "1500u", "2048Mi"],
    "int_or_string": [0, -1, 70000, "other", "Not valid!", "50%", "150%"],
    "time": ["2019-06-07T10:00:00+02:00"],
    "micro_time": ["2019-06-07T10:00:00.123456+02:00"],
    "duration": ["0s", "-1s", "90m"],
    "raw": [{}, {"other": [1]}, "text"],
}
# Texts for a field whose value looks like an address, a range or a path.
_LOOKALIKES = {
    r"[\d.]{7,}|[\da-f]*:[\da-f:]+": [
        *("10.96.9.9", "010.96.9.8", "127.0.0.1", "169.254.1.1", "::ffff:10.96.9.7"),
        *("2001:db8::9", "2001:DB8:0::9"),
    ],
    r"[\da-f.:]{3,}/\d+": ["10.9.0.0/24", "10.9.0.1/24", "010.9.0.0/24", "2001:db8:9::/64"],
    r"/.*": ["/other", "/a/../b", "/a//b"],
}


def _for_scalar(form, value):
    found = list(_SCALARS[form])
    if form == "int" and isinstance(value, int):
        found.append(value + 1)
    if form == "string" and isinstance(value, str):
        for pattern, texts in _LOOKALIKES.items():
            found += texts if re.fullmatch(pattern, value) else []
    return found


def replacements(type_, value, allowed=()):
    """For a value that is there or, with an example of it, could be."""
    form, inner = form_of(type_)
    if form == "struct":
        return [{}]
    if form == "list":
        return [[], value + value[:1], value[1:], value[::-1]]
    if form == "map":
        items = list(value.values())[:1]
        keys = ("other", "Not valid!", "example.com/other", "")
        return [{}, *(value | {key: item} for key in keys for item in items)]
    assert inner is None
    return [*allowed, "", "Other"] if allowed else _for_scalar(form, value)
