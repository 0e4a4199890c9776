"""An expression is refused, fails to evaluate, or has a value, each in the declared way."""

from contextlib import suppress

from kubestage import cel

# The environment loads these when it first compiles, which is too late to instrument them.
from kubestage.cel import checker, estimate, evaluator, literals  # noqa: F401

COVERED = ("kubestage.cel",)
WORDS = (
    *("self.a", "self.s", ".all(x,", ".map(x,", ".size()", "dyn(", "int(", "uint(", "double("),
    *("string(", "bytes(", "timestamp(", "duration(", "quantity(", "semver(", "url(", "ip("),
    *("cidr(", ".format([", ".split(", ".substring(", ".replace(", ".matches(", ".?", "null"),
    *(" in ", "9223372036854775807", "1e308", "1u", "b''", "''", "[]", "{}", "-", "%", "0.0/0.0"),
)
_ENVIRONMENT = cel.Environment({"self": cel.DYN}, bindings=True)
_SELF = {"a": [1, 2.5, "x", None, {"b": True}], "s": "text"}


def seeds():
    yield "self.a.exists(x, x == 1) && self.s.matches('^t') ? 7 / 2 : -1"
    yield "'%d %.2f %s %x'.format([1, 2.5, self.a, 'x']).split(' ', 2)[0].substring(0, 1)"
    yield "timestamp('2024-01-01T00:00:00Z').getHours('+01:00') + duration('1h').getMinutes()"
    yield "quantity('1Gi').add(1).asApproximateFloat() > double(uint('1'))"
    yield "cidr('10.0.0.0/8').containsIP(ip('10.1.2.3')) || url('https://a:1/b').getPort() == ''"
    yield "{'k': [2, 1].sort()}.?k.orValue([]).indexOf(1) + semver('1.2.3').major()"


def check(data):
    try:
        program = _ENVIRONMENT.compile(data.decode(errors="replace"))
    except cel.CompileError:
        return
    assert program.estimated_cost() >= 0
    with suppress(cel.EvalError):
        program.evaluate({"self": _SELF})
