"""A definition that the reference accepts must not be refused for its rules' estimated cost."""

import re

from kubestage import cel
from tests.crds.widgets import (
    CRDS,
    INTEGER,
    STRING,
    array,
    definition,
    mapping,
    record,
    ruled,
    version,
)

NAME = STRING | {"maxLength": 253}
REFERENCE = record("name", group=NAME, kind=NAME, name=NAME, namespace=NAME, port=INTEGER)
ROUTE = record(
    kind=STRING | {"enum": ["Exact", "Prefix"]},
    path=STRING | {"maxLength": 1024},
    timeout=STRING | {"maxLength": 20},
    port={"x-kubernetes-int-or-string": True, "maxLength": 20},
    refs=array(REFERENCE) | {"maxItems": 32},
    hosts=array(NAME, "set") | {"maxItems": 16},
    labels=mapping(NAME) | {"maxProperties": 8},
)
RULES = [
    "self.refs.all(a, self.refs.exists_one(b, a.group == b.group && a.name == b.name))",
    "self.refs.all(a, self.refs.all(b, has(a.port) ? a.__namespace__ != '' : !has(b.port)))",
    "self.refs.filter(r, r.kind == 'Service').size() <= 1",
    "self.refs.filter(r, has(r.port)).all(r, r.name.startsWith('a'))",
    "self.refs.map(r, r.name).exists(n, n == 'a')",
    "!(self.refs.exists(r, r.kind == 'A') && self.refs.exists(r, r.kind == 'B'))",
    "(self.refs.size() > 0 ? size(self.refs[0].name) : 0) + size(self.hosts) <= 128",
    "self.kind in ['Exact', 'Prefix'] ? !self.path.contains('//') : true",
    "self.path.matches('^(?:[-a-z0-9/._~]|%[0-9a-f]{2})+$')",
    "!self.path.endsWith('/..') && self.path.lowerAscii() == self.path",
    "self.path.split('/').all(part, size(part) < 64)",
    "self.path.replace('a', 'bb').size() < 9 || self.path.indexOf('a') > 0",
    "duration(self.timeout) > duration('0s')",
    "type(self.port) == int ? self.port > 0 : self.port.matches('^[a-z]+$')",
    "self.hosts.all(h, !isIP(h) && (!h.contains('*') || h.substring(2) != ''))",
    "self.hosts.all(h, isCIDR(h) && cidr(h).prefixLength() > 8 || isURL(h))",
    "self.hosts.all(h, !format.dns1123Subdomain().validate(h).hasValue())",
    "self.hosts.join(',') != self.path",
    "self.labels.all(key, key.matches('^[a-z]+$') && self.labels[key] != '')",
    "self.labels.all(key, key.split('/')[0].size() < 253 && key in oldSelf.labels)",
    "self.labels.all(key, value, value != key)",
    "oldSelf.hosts.all(h, h in self.hosts)",
    "sets.contains(self.hosts, oldSelf.hosts)",
    "self.refs == oldSelf.refs && self.path == oldSelf.path",
    "self == oldSelf",
    "self.?path.orValue('') != 'a' && [has(self.kind), has(self.path)].exists_one(x, x)",
    "isQuantity(self.timeout) && quantity(self.timeout).isGreaterThan(quantity('0'))",
]


def test_estimates_are_never_above_the_reference_s(reference):
    """The reference tells an estimate only as a factor of the limit, so each rule is multiplied."""
    environment = cel.Environment({"self": ROUTE, "oldSelf": ROUTE})
    costs = [environment.compile(rule).estimated_cost() for rule in RULES]
    counts = [200_000_000 // cost for cost in costs]
    maps = {
        f"r{index}": mapping(ruled(ROUTE, rule)) | {"maxProperties": count}
        for index, (rule, count) in enumerate(zip(RULES, counts, strict=True))
    }
    crd = definition(version(schema=record(**maps)), group="cost.example.com")
    causes = reference.request("POST", CRDS, crd, params={"dryRun": "All"}).body["details"][
        "causes"
    ]
    theirs = dict.fromkeys(RULES, 0.0)
    for cause in causes:
        if found := re.search(
            r"\[r(\d+)\].* factor of \D*([\d.]+)x", cause["field"] + cause["message"]
        ):
            theirs[RULES[int(found[1])]] = float(found[2])
    assert {rule: factor for rule, factor in theirs.items() if factor < 19.9} == {}
