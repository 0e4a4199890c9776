"""No expression costs more here than in the reference.

If one did, a caller could pad an object until a policy with `failurePolicy: Ignore` ran out of
cost here, and be let through where the reference denies.
"""

import pytest

from kubestage import cel
from kubestage.cel.admission import AdmissionCompiler
from tests.admission.policy_cases import VALIDATING, case, checks, validating
from tests.harness import config_map
from tests.harness.steps import Play

LIMIT = 1_000_000
TEXT = "abcdefghij" * 9 + "k"
OBJECT = config_map(
    "costs",
    a=TEXT,
    b=TEXT.upper(),
    n="7",
    url=f"https://example.com/{TEXT}",
    metadata={"finalizers": [f"a.b/{n}" for n in range(12)], "labels": {"a": "b", "c": "d"}},
)
NAMES = {
    "$a": "object.data.a",
    "$b": "object.data.b",
    "$n": "int(object.data.n)",
    "$list": "object.metadata.finalizers",
    "$map": "object.metadata.labels",
}
EXPRESSIONS = """
$a + $b != ''
$a + 'x' != ''
$list + $list != []
$list + ['x'] != []
$a > $b && $a >= 'a' && $n + 1 < 9
$a == $a && $list == $list && $map == $map
!($a in $list)
!($a in ['x', 'y', 'z'])
!($a in [$b, $b])
!($a in [])
!($a in $map) && !($a in {'x': 1})
!($a in $list.map(f, f))
{'a': [1], 'b': [2]}.size() == 2 && [[1], []].size() == 2
duration('1h') > duration('1m') && timestamp('2020-01-01T00:00:00Z').getFullYear() == 2020
string(bytes($a)) != '' && bytes('a' + $a).size() > 0
!'a'.startsWith($a) && !'a'.endsWith($a) && $a.startsWith('a')
$a.matches('^[a-z]+[0-9]*$')
matches($a, '^[a-z]+[0-9]*$')
$a.find('[a-z]+') != '' && $a.findAll('[a-c]+').size() > 0
$a.contains($a) && $a.indexOf('k') > 0 && $a.lastIndexOf('k') > 0
$a.replace('a', $b) != '' && $a.split('a').size() > 0 && $a.charAt(1) == 'b'
$a.lowerAscii().upperAscii().trim().substring(1) != '' && strings.quote($a) != ''
'%s %s'.format([$a, $list]) != '' && $list.join($a) != ''
$list.indexOf('x') < 0 && $list.lastIndexOf('x') < 0
$list.map(f, string(f)).min() != '' && !$list.map(f, string(f)).isSorted()
$list.map(f, size(f)).sum() > 0 && $list.map(f, size(f)).max() > 0
sets.contains($list, $list) && sets.equivalent($list, $list) && sets.intersects($list, $list)
$list.all(f, true)
$list.all(f, f != '')
$list.exists(f, f == 'a.b/9')
$list.exists_one(f, f == 'a.b/9')
$list.filter(f, false).size() == 0
$list.filter(f, f != 'a.b/9').size() > 0
$list.map(f, f != 'a.b/9', f).size() > 0
$list.all(f, $list.all(g, f != '' || g != ''))
$map.all(k, $map[k] != '')
$map.all(k, v, k != v) && $list.exists(i, f, i == 5)
$list.transformList(i, f, f).size() > 0 && $map.transformMap(k, v, v).size() > 0
$map.transformMapEntry(k, v, {v: k, k: v}).size() > 0
$list[0] != '' && $map['a'] == 'b' && $list[$n] != ''
has(object.data.a) && !has(object.data.z) && has(object.data)
$list.all(f, has(object.metadata.labels))
($n > 1 ? $a : $b) != '' && ($n > 9 ? object : request).kind != null
object.?data.?a.orValue('') != '' && object.?data.?z.orValue($a) != ''
!object.?none.?such.?field.hasValue() && !$map[?'z'].hasValue()
object.?data.?z.or(object.?data.?a).optMap(t, t.size()).value() > 0
object.?none.such.field.orValue(1) == 1 && object.?none['a'].orValue(1) == 1
$map.all(k, (k == 'a' ? $map[k] : k == 'c' ? k : $a) != '')
$list.all(f, object.none['a']['b'] == 1 || true)
$list.all(f, has(object.none.a.b) || true)
$list.all(f, (object.none ? $a : $b) == 'a' || true)
$list.all(f, object.none.all(x, x) || true)
$list.all(f, object.none.startsWith($a) || $a.replace(object.none, $b) == '' || true)
optional.unwrap($list.map(f, optional.of(f))).size() > 0
$list.all(f, f.none == 1 || true)
$list.all(f, object.none.such.field == 1 || true)
isURL(object.data.url) && url(object.data.url).getHost() != ''
!isQuantity($a) && !isSemver($a) && !isIP($a) && !isCIDR($a)
quantity('1Gi').isGreaterThan(quantity(object.data.n)) && cidr('10.0.0.0/8').containsIP('10.0.0.1')
format.dns1123Label().validate($a).hasValue() && format.uuid().validate($a).hasValue()
format.byte().validate($a).hasValue() && format.date().validate($a).hasValue()
format.uri().validate($a).hasValue() && format.labelValue().validate($a).hasValue()
""".strip().splitlines()


def padded(expression):
    for short, name in NAMES.items():
        expression = expression.replace(short, name)
    pads = "!object.data.wide.contains(object.data.deep) && !object.data.rest.contains('y')"
    return f"({expression}) && {pads}"


def just_too_costly(expression, name):
    """An object for which the expression costs one more than the limit, here."""

    def having(wide, rest):
        data = {"wide": "x" * 10 * wide, "deep": "y" * 1000, "rest": "x" * 10 * rest}
        metadata = OBJECT["metadata"] | {"name": name}
        return OBJECT | {"metadata": metadata, "data": OBJECT["data"] | data}

    budget, values = cel.Budget(LIMIT), {"object": having(0, 0), "request": {"kind": {}}}
    assert AdmissionCompiler().condition(expression).evaluate(values, budget) is True
    return having(*divmod(budget.remaining + 1, 100))


@pytest.fixture(scope="module")
def judge(reference):
    policies = [
        step
        for number, expression in enumerate(EXPRESSIONS)
        for step in validating(f"n{number}x", validations=checks(padded(expression)))
    ]
    play, (*install, unbind, remove) = Play(reference), case(VALIDATING, policies, [])
    play.run(install)
    yield lambda obj: reference.request(
        "POST", f"/api/v1/namespaces/{play.namespace}/configmaps?dryRun=All", obj
    )
    play.run([unbind, remove])


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_what_costs_too_much_here_does_in_the_reference(judge, expression):
    obj = just_too_costly(padded(expression), f"n{EXPRESSIONS.index(expression)}x")
    assert "cost limit exceeded" in judge(obj).body.get("message", "")
