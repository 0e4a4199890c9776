"""The reference judges each expression as a rule of a CRD; `kubestage.cel` must agree."""

import re
import secrets
from pathlib import Path

import pytest

from kubestage import cel
from tests.harness import eventually, manifest

LINES = (Path(__file__).parent / "expressions.txt").read_text("utf-8").splitlines()
EXPRESSIONS = [line for line in LINES if line and not line.startswith("#")]
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

INT = {"type": "integer"}
TEXT = {"type": "string", "maxLength": 30}


def array(items, **more):
    return {"type": "array", "maxItems": 10, "items": items} | more


def record(**properties):
    return {"type": "object", "properties": properties}


FIELDS = {
    "count": (INT, 3),
    "name": (TEXT, "web-1"),
    "empty": (TEXT, ""),
    "ratio": ({"type": "number"}, 2),
    "either": ({"x-kubernetes-int-or-string": True}, 80),
    "nothing": (TEXT | {"nullable": True}, None),
    "x-y": (INT, 1),
    "a.b": (INT, 2),
    "namespace": (TEXT, "n"),
    "blob": (TEXT | {"format": "byte"}, "aGk="),
    "wait": (TEXT | {"format": "duration"}, "1h30m"),
    "days": (TEXT | {"format": "duration"}, "2d"),
    "when": (TEXT | {"format": "date-time"}, "2024-02-29T11:00:00+01:00"),
    "day": (TEXT | {"format": "date"}, "2024-01-01"),
    "numbers": (array(INT), [3, 1, 2]),
    "matrix": (array(array(INT)), [[1, 2], [3, 4]]),
    "set": (array(TEXT, **{"x-kubernetes-list-type": "set"}), ["a", "b"]),
    "ports": (
        array(
            record(name=TEXT, port=INT) | {"required": ["name"]},
            **{"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
        ),
        [{"name": "http", "port": 80}, {"name": "dns", "port": 53}],
    ),
    "labels": (
        {"type": "object", "maxProperties": 10, "additionalProperties": TEXT},
        {"a": "x", "b": "y"},
    ),
    "child": (record(size=INT), {"size": 7}),
    "untyped": ({"x-kubernetes-preserve-unknown-fields": True}, 1),
    "inner": (
        record(spec=INT) | {"x-kubernetes-embedded-resource": True},
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}},
    ),
}
SCHEMA = record(absent=TEXT, orphan=record(size=INT), **{k: v[0] for k, v in FIELDS.items()})
VALUE = {name: value for name, (_, value) in FIELDS.items()}


def crd(schema, expressions):
    group = f"cel-{secrets.token_hex(4)}.example.com"
    rules = [{"rule": text, "message": f"<{number}>"} for number, text in enumerate(expressions)]
    root = record(spec=schema | {"x-kubernetes-validations": rules})
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": root}}
    names = {"plural": "probes", "kind": "Probe"}
    spec = {"group": group, "scope": "Cluster", "names": names, "versions": [version]}
    return manifest(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"probes.{group}", spec=spec
    )


def causes(reply):
    return reply.body["details"]["causes"] if reply.code == 422 else []


def refusals(reference, schema, expressions):
    """The messages for each rule that the reference will not have in a CRD."""
    found = {}
    reply = reference.request("POST", CRDS, crd(schema, expressions), params={"dryRun": "All"})
    for cause in causes(reply):
        if rule := re.search(r"validations\[(\d+)\]", cause["field"]):
            text = expressions[int(rule[1])]
            found[text] = found.get(text, "") + cause["message"]
    return found


@pytest.fixture(scope="module")
def verdicts(reference):
    refused = refusals(reference, SCHEMA, EXPRESSIONS)
    found = dict.fromkeys(refused, "does not compile")
    sound = [text for text in EXPRESSIONS if text not in refused]
    definition = reference.create(crd(SCHEMA, sound))
    probe = manifest(f"{definition['spec']['group']}/v1", "Probe", "a", spec=VALUE)
    path = reference.path(probe, named=False)
    failures = eventually(lambda: causes(reference.request("POST", path, probe)))
    reference.request("DELETE", f"{CRDS}/{definition['metadata']['name']}").ok()
    for cause in failures:
        text = sound[int(re.search(r"<(\d+)>", cause["message"])[1])]
        is_false = re.fullmatch(r'Invalid value: ("object": )?<\d+>', cause["message"])
        found[text] = False if is_false else "fails"
    return dict.fromkeys(sound, True) | found


def verdict(text):
    try:
        program = cel.Environment({"self": SCHEMA}).compile(text, returns=(cel.BOOL,))
        return program.evaluate({"self": VALUE})
    except cel.CompileError:
        return "does not compile"
    except cel.EvalError:
        return "fails"


def test_expressions_agree_with_the_reference(verdicts):
    assert set(verdicts.values()) == {True, False, "fails", "does not compile"}
    ours = {text: verdict(text) for text in EXPRESSIONS}
    assert {t: (ours[t], verdicts[t]) for t in ours if ours[t] != verdicts[t]} == {}


LOOSE = {"type": "string"}
UNBOUNDED = record(
    texts={"type": "array", "items": LOOSE},
    numbers={"type": "array", "items": INT},
    some=array(LOOSE, maxItems=500),
    objects={"type": "array", "items": record(name=TEXT, n=INT) | {"required": ["name"]}},
    few=array(record(name=TEXT), maxItems=1500),
    labels={"type": "object", "additionalProperties": TEXT},
)
COSTLY = [
    "self.texts.all(t, t.size() > 0)",
    "self.texts.all(t, t.matches('^a+$'))",
    "self.numbers.all(n, n > 0)",
    "self.numbers.all(n, n > 0 && n < 9 && n != 5)",
    "self.some.all(t, t.contains('needle'))",
    "self.some.all(t, t.startsWith('a'))",
    "self.some.all(t, t.lowerAscii() == t)",
    "self.some.exists(t, t + t == 'a')",
    "self.objects.all(o, o.name.matches('^[a-z]+(-[a-z]+)*$'))",
    "self.few.all(a, self.few.exists_one(b, a.name == b.name))",
    "self.few.filter(a, a.name == 'x').size() < 2",
    "self.labels.all(k, self.labels[k].matches('^[a-z]+(-[a-z]+)*$'))",
    "self.some.all(t, t in self.texts)",
]


def test_estimates_agree_with_the_reference(reference):
    """It says by what factor a rule is over its limit, up to 100."""
    refused = refusals(reference, UNBOUNDED, COSTLY)
    theirs, ours = {}, {}
    for text in COSTLY:
        factor = re.search(r"by factor of (?:more than )?([0-9.]+)x", refused.get(text, ""))
        theirs[text] = float(factor[1]) if factor else 1
        cost = cel.Environment({"self": UNBOUNDED}).compile(text).estimated_cost()
        ours[text] = min(100, max(1, cost / 10_000_000))
    assert ours == pytest.approx(theirs, abs=0.06)
