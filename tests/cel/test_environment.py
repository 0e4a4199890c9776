"""Limits, variables, the authorizer and initializers, none of which need a server."""

import pytest

from kubestage import cel
from kubestage.cel.admission import AdmissionCompiler, activation

NUMBERS = {"type": "array", "items": cel.INT}
REQUEST = {
    "resource": {"group": "apps", "version": "v1", "resource": "deployments"},
    "namespace": "shop",
    "name": "web",
    "userInfo": {"username": "alice", "groups": ["developers"]},
    "object": {"metadata": {"name": "web", "labels": {"a__dot__b": "x"}}, "spec": {"replicas": 3}},
}


def run(text, budget=None, /, **values):
    variables = {name: NUMBERS if name == "self" else cel.DYN for name in values}
    return cel.Environment(variables).compile(text).evaluate(values, budget)


def test_a_loop_may_run_past_ten_thousand_items():
    assert run("self.map(n, n * 2).filter(n, n > 2).size()", self=list(range(20_000))) == 19_998


@pytest.mark.parametrize(
    "text",
    [
        "self.all(a, self.all(b, a + b >= 0))",
        "lists.range(2000000000).size() > 0",
        "text.replace('', text).replace('', text) == ''",
        "self.map(n, text).join(text).size() > 0",
    ],
)
def test_costly_expressions_are_stopped(text):
    with pytest.raises(cel.CostExceeded) as stopped:
        run(f"({text}) || true", self=list(range(2000)), text="x" * 100_000)
    assert not stopped.value.whole_budget


def test_expressions_share_a_budget():
    budget = cel.Budget(1000)
    assert run("self.all(n, n > 0)", budget, self=[1] * 150)
    with pytest.raises(cel.CostExceeded) as stopped:
        run("self.all(n, n > 0)", budget, self=[1] * 150)
    assert stopped.value.whole_budget


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("true &&\n  nobody", "<input>:2:3: undeclared reference to 'nobody'"),
        ("true &&\n  [1, 'a'] == []", "<input>:2:7: expected type 'int'"),
        ("(" * 5000 + "1" + ")" * 5000, "recursion limit"),
        ("1" + " " * 100_000, "size exceeds limit"),
        ("", "Syntax error"),
        ("'\0' == \0", "Syntax error"),
    ],
    ids=["name", "literal", "deep", "long", "empty", "control"],
)
def test_compile_errors_name_the_cause(text, message):
    with pytest.raises(cel.CompileError, match=message):
        cel.Environment({}).compile(text)


def test_an_optional_variable_takes_a_value_or_none():
    environment = cel.Environment({"oldSelf": cel.optional({"type": "number"})})
    program = environment.compile("oldSelf.orValue(1.0) / 2.0")
    assert [program.evaluate({"oldSelf": old}) for old in (None, 3)] == [0.5, 1.5]


def test_a_program_knows_what_it_reads():
    environment = cel.Environment({"claims": cel.DYN, "user": cel.DYN})
    program = environment.compile("claims.email + claims['sub'] + claims.?name.orValue('')")
    assert program.selected("claims") == {"email", "sub", "name"}
    assert not program.uses("user")


async def test_variables_are_lazy_and_the_authorizer_is_asked_once():
    asked = []

    async def authorize(spec):
        asked.append(spec)
        return {"allowed": True, "reason": "a role"}

    compiler = AdmissionCompiler()
    compiler.variable("broken", "object.missing")
    compiler.variable("decision", "authorizer.requestResource.subresource('scale').check('update')")
    compiler.variable("labels", "object.metadata.labels")
    program = compiler.condition(
        "variables.decision.allowed() && variables.decision.reason() == 'a role'"
        " && has(variables.labels) && variables.labels.a__dot__b == 'x'"
    )
    values = activation(REQUEST, authorize)
    assert await program.evaluate_async(values) is True
    attributes = {"group": "apps", "resource": "deployments", "namespace": "shop", "name": "web"}
    assert asked == [
        {
            "user": "alice",
            "groups": ["developers"],
            "resourceAttributes": attributes | {"subresource": "scale", "verb": "update"},
        }
    ]
    with pytest.raises(cel.EvalError, match='variable "broken" fails to evaluate: no such key'):
        await compiler.condition("variables.broken == 1").evaluate_async(values)


def test_initializers_build_plain_objects():
    compiler = AdmissionCompiler()
    configuration = compiler.apply_configuration(
        "Object{spec: Object.spec{replicas: object.spec.replicas + 1, note: 'Object.a{', "
        "ports: [Object.spec.ports{port: 80}]}}"
    )
    patch = compiler.json_patch(
        "[JSONPatch{op: 'add', path: '/' + jsonpatch.escapeKey('a/b'), value: Object.x{y: [1]}}]"
    )
    assert cel.to_json(configuration.evaluate(REQUEST)) == {
        "spec": {"replicas": 4, "note": "Object.a{", "ports": [{"port": 80}]}
    }
    assert patch.evaluate(REQUEST) == [{"op": "add", "path": "/a~1b", "value": {"y": [1]}}]
    with pytest.raises(cel.CompileError, match="must evaluate to Object"):
        compiler.apply_configuration("{'spec': 1}")
