"""CEL in a definition's rules: each expression's type, value or error, and what it costs."""

import re
from contextlib import contextmanager
from functools import partial

from kubestage import cel
from tests.cel import test_expressions as written
from tests.cel.generated import SCHEMA, VALUE, Writer, expressions
from tests.conformance.families import batches, some
from tests.conformance.scenarios import IMPROVED, Scenario
from tests.crds.widgets import CRDS, STRING, installed, mapping, record, ruled, widget, with_spec
from tests.harness import Create
from tests.harness.messages import comparable_cause
from tests.harness.steps import Play

_LIMIT = 1_000_000
# An estimate is told only as a factor of the limit, from 1 to 100, so it is multiplied by these.
_MULTIPLES = (10**7, 10**6, 10**4, 100, 1)
_PADS = {
    "wide": STRING | {"maxLength": 100_005},
    "deep": STRING | {"enum": ["y" * 995]},
    "rest": STRING | {"maxLength": 1000},
}
_PADDING = "!self.wide.contains(self.deep) && !self.rest.contains('y')"
_DEEP = [
    form(count)
    for form in (
        lambda count: "self.n == 0 ? false : " * count + "true",
        lambda count: "(" * count + "true" + ")" * count,
        lambda count: " + ".join("1" * count) + " > 0",
        lambda count: "1 + (" * count + "1" + ")" * count + " > 0",
        lambda count: "true == (" * count + "true" + ")" * count,
        lambda count: "[" * count + "]" * count + " == []",
        lambda count: "self.s" + ".trim()" * count + " != ''",
        lambda count: "!(" * count + "true" + ")" * count,
        lambda count: " && ".join(["self.on"] * count),
    )
    for count in (35, 124, 125, 126, 248, 249, 250, 251)
]


def _shown(text):
    """A rule that fails with the expression's value in its message."""
    return f"{{'': true}}['=%s'.format([dyn({text})])]"


def _causes(reply):
    assert reply.code in (201, 422), reply.text
    return reply.body["details"]["causes"] if reply.code == 422 else []


def _outcome(causes):
    said = sorted(comparable_cause(each | {"field": ""}, whole=True) for each in causes)
    outcome = {"code": 422, "body": said} if said else {"code": 201}
    return outcome | {"is_listed": bool(IMPROVED.search(str(said)))}


def _refusals(server, schema, count):
    """Rules are told apart by the number in their place."""
    crd = with_spec(schema) | {"metadata": {"name": "widgets.dry.example.com"}}
    crd["spec"]["group"] = "dry.example.com"
    found = [[] for _ in range(count)]
    for cause in _causes(server.request("POST", CRDS, crd, params={"dryRun": "All"})):
        place = re.search(r"validations\[(\d+)\]", cause["field"])
        if place and "contributed to" not in cause["message"]:
            found[int(place[1])].append(cause)
    return found


@contextmanager
def _serving(server, schema):
    play, crd = Play(server), with_spec(schema)
    play.run(installed(crd))

    def create(spec):
        Create(widget(spec=spec), params={"dryRun": "All"}).run(play)
        return _causes(play.replies[-1])

    try:
        yield create
    finally:
        server.request("DELETE", server.path(play.resolve(crd)))


def _compiled(rules, server):
    found = _refusals(server, ruled(SCHEMA, *rules), len(rules))
    return {rule: _outcome(causes) for rule, causes in zip(rules, found, strict=True)}


def _evaluated(schema, value, rules, server):
    named = [{"rule": rule, "message": f"<{number}>"} for number, rule in enumerate(rules)]
    found = _refusals(server, ruled(schema, *named), len(rules))
    sound = [rule for rule, causes in zip(named, found, strict=True) if not causes]
    with _serving(server, ruled(schema, *sound)) as create:
        for cause in create(value):
            found[int(re.findall(r"<(\d+)>", cause["message"])[-1])].append(cause)
    return {rule: _outcome(causes) for rule, causes in zip(rules, found, strict=True)}


def _estimated(texts, server):
    rules = [f"[{text}].size() > 0" for text in texts]
    maps = {
        f"x{count}": mapping(ruled(SCHEMA, *rules)) | {"maxProperties": count}
        for count in _MULTIPLES
    }
    found = _refusals(server, record(**maps), len(rules))
    factors = (sorted(re.findall(r"factor of (.*?x)", str(causes))) for causes in found)
    return {text: {"code": 422, "factors": each} for text, each in zip(texts, factors, strict=True)}


def _padded(texts):
    """Each as a rule, with the padding at which it costs exactly the limit here."""
    schema = record(**SCHEMA["properties"], **_PADS)
    environment = cel.Environment({"self": schema})
    for text in texts:
        rule, budget = f"[{text}].size() > 0 && {_PADDING}", cel.Budget(_LIMIT)
        try:
            program = environment.compile(rule, new=True)
            program.evaluate({"self": _with_padding(0)}, budget)
        except (cel.CompileError, cel.EvalError):
            continue
        if program.estimated_cost() < 10**7:
            yield text, ruled(schema, {"rule": rule, "message": "padded"}), budget.remaining


def _with_padding(cost):
    """`contains` costs the product of a tenth of each length."""
    wide, rest = (max(0, 10 * tenths - 5) for tenths in divmod(cost, 100))
    return VALUE | {"wide": "x" * wide, "deep": "y" * 995, "rest": "x" * rest}


def _charged(padded, server):
    sound = [each for each in padded if not any(_refusals(server, each[1], 1))]
    schemas = {f"e{number}": schema for number, (_, schema, _) in enumerate(sound)}
    with _serving(server, record(**schemas)) as create:
        return {
            f"{text} at the limit + {more}": _outcome(create({name: _with_padding(room + more)}))
            for name, (text, _, room) in zip(schemas, sound, strict=True)
            for more in (0, 1)
        }


def scenarios(random, size):
    texts, writer = expressions(random, size), Writer(random)
    for batch in batches([*map(_shown, texts)], 200):
        yield Scenario("value", partial(_evaluated, SCHEMA, VALUE, batch))
    for batch in batches(written.EXPRESSIONS, 200):
        yield Scenario("rule", partial(_evaluated, written.SCHEMA, written.VALUE, batch))
    yield Scenario("depth", partial(_evaluated, SCHEMA, VALUE, some(random, _DEEP, 4 * size)))
    for batch in batches([f"-[{text}]" for text in some(random, texts, 0.3)], 200):
        yield Scenario("type", partial(_compiled, batch))
    yield Scenario(
        "syntax", partial(_compiled, [writer.mistyped() for _ in range(int(300 * size))])
    )
    for batch in batches(some(random, texts, 0.5), 100):
        yield Scenario("estimate", partial(_estimated, batch))
    for batch in batches(list(_padded(some(random, texts, 0.25))), 8):
        yield Scenario("cost", partial(_charged, batch))
