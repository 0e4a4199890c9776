"""Seeded objects of any built-in kind, with values of the right types that mean nothing."""

import base64

from kubestage.codec.compiler import (
    MAP,
    POINTER,
    json_fields,
    scalar_name,
    split_type,
    union_alternative,
)

SCALARS = {
    "string": ["", "a", "yes", "1e3", "caf\u00e9 \U0001f600", "two\nlines\n", "<&>", "x" * 200],
    "bool": [True, False],
    "int32": [0, 1, 300, -1, 2**31 - 1, -(2**31)],
    "int64": [0, 1, -1, 2**63 - 1, -(2**63)],
    "float64": [0, 1.5, -2],
    "bytes": ["", base64.b64encode(bytes(range(250, 256))).decode()],
    "time": ["1970-01-01T00:00:00Z", "2024-02-29T23:59:59.5+02:00", "1901-01-01T00:00:00Z"],
    "micro_time": ["1970-01-01T00:00:00.000000Z", "2024-02-29T23:59:59.123456-07:00"],
    "duration": ["0s", "90m", "1.5ms"],
    "quantity": ["0", "0.5", "1024Mi", "12e6", 3],
    "int_or_string": [0, -5, "", "25%"],
    "raw": [{}, {"f:a": {}, "f:b": {".": {}}}],
}


def generate(spelled, random, depth=0):
    wrapper, inner = split_type(spelled)
    if wrapper == POINTER:
        return generate(inner, random, depth)
    if wrapper:
        items = [generate(inner, random, depth + 1) for _ in range(random.choice((0, 1, 1, 2)))]
        return dict(zip(("z", "a"), items, strict=False)) if wrapper == MAP else items
    if scalar := scalar_name(inner):
        return random.choice(SCALARS[scalar])
    if union_alternative(inner):
        return generate(json_fields(inner)["Schema"].type, random, depth)
    return {
        name: None if random.random() < 0.05 else generate(field.type, random, depth + 1)
        for name, field in json_fields(inner).items()
        if random.random() < (0.9 if depth < 3 else 0.5 if depth < 9 else 0.02)
    }
