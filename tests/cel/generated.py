"""Seeded expressions over one object: every function with many arguments, and mixtures of them."""

import re

from kubestage.cel.library import OVERLOADS
from kubestage.cel.tree import Type
from tests.crds.widgets import INTEGER, STRING, array, mapping, record

TEXT = STRING | {"maxLength": 40}
_TEN = {"maxItems": 10}
_PORT = record("name", name=TEXT, port=INTEGER)
# No map has two keys, since the reference walks one in a random order.
FIELDS = {
    "n": (INTEGER, 3),
    "x": ({"type": "number"}, 2.5),
    "on": ({"type": "boolean"}, True),
    "s": (TEXT, "web-1.example.com/some_path"),
    "mode": (STRING | {"enum": ["Exact", "Prefix"]}, "Exact"),
    "raw": (TEXT | {"format": "byte"}, "aGk="),
    "wait": (TEXT | {"format": "duration"}, "1h30m"),
    "at": (TEXT | {"format": "date-time"}, "2024-02-29T11:00:00+01:00"),
    "day": (TEXT | {"format": "date"}, "2024-01-01"),
    "either": ({"x-kubernetes-int-or-string": True, "maxLength": 9}, 80),
    "ns": (array(INTEGER) | _TEN, [3, 1, 2]),
    "xs": (array({"type": "number"}) | _TEN, []),
    "ss": (array(TEXT) | _TEN, ["a", "a much longer word than that", ""]),
    "set": (array(TEXT, "set") | _TEN, ["b", "a"]),
    "ports": (array(_PORT, "map", "name") | _TEN, [{"name": "http", "port": 80}, {"name": "dns"}]),
    "labels": (mapping(TEXT) | {"maxProperties": 5}, {"a": "x"}),
    "ml": (
        mapping(array(record(on={"type": "boolean"})) | _TEN) | {"maxProperties": 3},
        {"a": [{"on": True}]},
    ),
    "child": (record(size=INTEGER, **{"x-y": INTEGER, "namespace": TEXT}), {"size": 7, "x-y": 1}),
}
SCHEMA = record(absent=TEXT, **{name: schema for name, (schema, _) in FIELDS.items()})
VALUE = {name: value for name, (_, value) in FIELDS.items()}

_TEXTS = (
    r"'' 'a' 'abc' 'Aé😀' '\x20a\n' 'a,b,,c' '1' '-7' '+5' '1.5' '1e400' '0x10' 'true' 'NaN' '1h' "
    r"'1.5s' '2024-01-01T00:00:00Z' '2024-01-01T10:00:00.5-08:00' '2024-13-01T00:00:00Z' 'UTC' "
    r"'Europe/Paris' '+02:00' 'Nowhere' '[a-c]+' '(' 'a**' '[' '^$' '1Gi' '500m' '1.5e3' '1Zi' "
    r"'1.2.3' 'v1.02' '1.2.3-rc.1+b' '01.2.3' '1.2.x' '10.0.0.1' '10.0.0.01' '300.0.0.1' '1.2.3' "
    r"'::1' 'fe80::1%a' '::ffff:1.2.3.4' '2001:DB8::1' ':::' '224.0.0.1' "
    r"'10.0.0.0/8' '10.0.0.1/33' "
    r"'::/0' '10.0.0.1/x' 'https://a.b:8/c%20d?x=1&x=2' '/p' 'http://[::1]:x' '%zz' 'Not_a-name' "
    r"'%s' '%d%%' '%.2f' '%x' '%e' '%b' '%o' '%q' '%' 'uri' 'aGk=' 'a/b/c' 'a-' "
    r"self.s self.mode self.absent self.labels.a self.ports[0].name self.child.__namespace__"
)
_ATOMS = {
    "bool": "true false self.on self.ml['a'][0].on has(self.absent) has(self.child.size)",
    "int": "0 1 2 -1 5 9223372036854775807 -9223372036854775808 self.n self.child.x__dash__y",
    "uint": "0u 1u 7u 18446744073709551615u",
    "double": "0.0 1.0 -2.5 1e6 1e21 1e-7 1234567.891 1e308 self.x (1.0/0.0) (0.0/0.0)",
    "string": _TEXTS,
    "bytes": r"b'' b'ab' b'\xff' self.raw",
    "google.protobuf.Duration": "duration('1h') duration('-1.5s') duration('2562047h') self.wait",
    "google.protobuf.Timestamp": "timestamp(0) timestamp('9999-12-31T23:59:59Z') self.at self.day",
    "list(int)": "self.ns [1,1]",
    "list(double)": "self.xs",
    "list(string)": "self.ss self.set",
    "map(string, string)": "self.labels",
    "optional_type(string)": "self.?s self.?absent self.labels[?'z']",
    "dyn": "self.either",
    "null_type": "null",
    "port": "self.ports[0] self.ports[1]",
    "list(port)": "self.ports",
    "type": "int string list type(1) google.protobuf.Duration null_type",
    "net.IP": "ip('10.0.0.1') ip('::1') ip('ff02::1') ip('169.254.0.1') ip('0.0.0.0')",
    "net.CIDR": "cidr('10.0.0.0/8') cidr('10.1.2.3/24') cidr('::/0') cidr('2001:db8::/128')",
    "kubernetes.URL": "url('https://u@a.b:8/c%2Fd?x=1') url('/p') url('http://[::1]')",
    "kubernetes.Quantity": "quantity('1Gi') quantity('-500m') quantity('1000m') quantity('9E')",
    "kubernetes.Semver": "semver('1.2.3') semver('1.2.3-rc.1') semver('0.0.1+b')",
    "kubernetes.NamedFormat": "format.dns1123Label() format.uri() format.qualifiedName()",
}
_ELEMENTS = ("int", "string", "double", "bool", "int", "string", "port", "list<int>", "bytes")
_KEYS = ("string", "int", "bool")
# `T` and `K` are the types of items, and `<int>` is any expression of that type.
_FORMS = {
    "bool": (
        *("<<bool>> && <<bool>>", "<<bool>> || <<bool>>", "<<list<T>>>.all(v, v != <<T>>)"),
        *("<<list<T>>>.exists(v, v == <<T>>)", "<<list<T>>>.exists_one(v, <<bool>>)"),
        *("<<map<K,T>>>.all(k, v, k == <<K>> || v == <<T>>)", "<<map<K,T>>>.exists(k, k == <<K>>)"),
        "<<list<T>>>.existsOne(i, v, i < <<int>> && v == <<T>>)",
        "self.ports.all(a, self.ports.exists_one(b, a.name == b.name))",
        "self.ss.all(v, v.contains(<<string>>) || v.matches('^a+$'))",
    ),
    "list<T>": (
        *(
            "<<list<T>>>.filter(v, <<bool>>)",
            "<<list<K>>>.map(v, <<T>>)",
            "[?optional.of(<<T>>), ?optional.none()]",
        ),
        *("<<list<T>>>.map(v, <<bool>>, v)", "<<list<T>>>.transformList(i, v, i > 0, v)"),
    ),
    "map<K,T>": (
        "<<map<K,T>>>.transformMap(k, v, v)",
        "<<list<K>>>.transformMapEntry(i, v, {v: <<T>>})",
    ),
    "optional_type<T>": (
        *(
            "<<optional_type<K>>>.optMap(v, <<T>>)",
            "<<optional_type<T>>>.optFlatMap(v, optional.of(v))",
        ),
    ),
}
_PUNCTUATION = (
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ",",
    ".",
    "?",
    ":",
    "'",
    "=",
    "&",
    "in",
    "1",
    "a",
    "!",
)


def _substituted(kind, chosen):
    return chosen.get(kind.name) or Type(
        kind.name, tuple(_substituted(k, chosen) for k in kind.parameters)
    )


def _matched(pattern, kind, chosen):
    if pattern.name in ("T", "K", "V"):
        return chosen.setdefault(pattern.name, kind) == kind
    pairs = zip(pattern.parameters, kind.parameters, strict=False)
    return pattern.name == kind.name and all(_matched(*pair, chosen) for pair in pairs)


def _written(name, is_member, arguments):
    if is_member:
        return f"({arguments[0]}).{name}({', '.join(arguments[1:])})"
    if name == "@in" or (name.endswith("_") or name.startswith("_")):
        shape = "_ in _" if name == "@in" else name
        parts = iter(arguments)
        return re.sub("_", lambda _: f"({next(parts)})", shape)
    return f"{name}({', '.join(arguments)})"


CALLABLE = [
    (name, overload)
    for name, overloads in OVERLOADS.items()
    for overload in overloads
    if ("@" not in name or name == "@in")
    and name != "_?._"
    and "authorization" not in str((overload.parameters, overload.result))
]


class Writer:
    def __init__(self, random):
        self._random = random

    def _filled(self, chosen):
        defaults = {"T": _ELEMENTS, "V": _ELEMENTS, "K": _KEYS}
        return {
            name: Type.parse(self._random.choice(kinds)) for name, kinds in defaults.items()
        } | chosen

    def call(self, name, overload, depth=0, chosen=()):
        chosen = self._filled(dict(chosen))
        kinds = [_substituted(kind, chosen) for kind in overload.parameters]
        return _written(name, overload.is_member, [self.of(kind, depth) for kind in kinds])

    def of(self, kind, depth):
        """Now and then of another type, or of one that only shows when it runs."""
        luck = self._random.random()
        if luck < 0.06 or (kind.name == "dyn" and luck < 0.8):
            other = self._random.choice(self._random.choice(list(_ATOMS.values())).split())
            return other if luck < 0.025 else f"dyn({other})"
        text = self._compound(kind, depth - 1) if depth and luck > 0.25 else self._atom(kind)
        return f"dyn({text})" if luck < 0.12 else text

    def _atom(self, kind):
        atoms = _ATOMS.get(str(kind), "").split()
        if atoms and (not kind.parameters or self._random.random() < 0.6):
            return self._random.choice(atoms)
        inner = [self.of(each, 0) for each in kind.parameters]
        if kind.name == "list":
            more = [self.of(kind.parameters[0], 0) for _ in range(2)]
            return f"[{', '.join((inner + more)[: self._random.choice((0, 1, 2, 3, 3))])}]"
        if kind.name == "map":
            return f"{{{': '.join(inner)}}}"
        return (
            self._random.choice((f"optional.of({inner[0]})", "optional.none()")) if inner else "int"
        )

    def _compound(self, kind, depth):
        ways = [(Type.parse(result), form) for result, forms in _FORMS.items() for form in forms]
        ways += [
            (overload.result, (name, overload))
            for name, overload in CALLABLE
            if not overload.only_stored
        ]
        for result, way in self._random.sample(ways, len(ways)):
            if _matched(result, kind, chosen := {}):
                if not isinstance(way, str):
                    return self.call(*way, depth, chosen)
                return self._form(way, self._filled(chosen), depth)
        return self._atom(kind)

    def _form(self, form, chosen, depth):
        def part(match):
            return f"({self.of(_substituted(Type.parse(match[1]), chosen), depth)})"

        return re.sub(r"<<(\w+(?:<[\w,]+>)?)>>", part, form)

    def mixture(self):
        kind = Type.parse(self._random.choice(("bool", "bool", "string", "int", "list<string>")))
        return self._compound(kind, self._random.choice((1, 1, 2)))

    def mistyped(self):
        """With one token lost, doubled or added."""
        tokens = re.findall(r"'[^']*'|\w+|&&|\|\||[=!<>]=|\S", self._compound(Type("bool"), 0))
        at = self._random.randrange(len(tokens))
        changes = ([], [tokens[at]] * 2, [self._random.choice(_PUNCTUATION), tokens[at]])
        tokens[at : at + 1] = self._random.choice(changes)
        return " ".join(tokens)


def expressions(random, size):
    writer = Writer(random)
    found = [writer.call(*each) for each in CALLABLE for _ in range(12) if random.random() < size]
    return list(dict.fromkeys(found + [writer.mixture() for _ in range(int(1500 * size))]))
