"""Objects that know their schemas, and tell the ledger which fields they are asked for."""

from tests.conformance.shapes import form_of, members
from tests.kinds.spelling import ledger


def _noting(method):
    def noted(self, key, *more):
        if place := ledger.caller():
            ledger.apply(place, key, self.struct)
        return method(self, key, *more)

    return noted


class Specimen(dict):
    def __init__(self, struct, content):
        super().__init__(content)
        self.struct = struct

    def __or__(self, other):
        return Specimen(self.struct, {**self, **other})

    get = _noting(dict.get)
    pop = _noting(dict.pop)
    setdefault = _noting(dict.setdefault)
    __contains__ = _noting(dict.__contains__)
    __getitem__ = _noting(dict.__getitem__)
    __setitem__ = _noting(dict.__setitem__)


def specimen(type_, value):
    """A copy in which each struct is a Specimen."""
    form, inner = form_of(type_)
    if form == "list" and value is not None:
        return [specimen(inner, item) for item in value]
    if form == "map" and value is not None:
        return {key: specimen(inner, item) for key, item in value.items()}
    if form == "struct" and value is not None:
        known = members(inner)
        parts = {k: specimen(known[k], part) if k in known else part for k, part in value.items()}
        return Specimen(inner, parts)
    return value


def filled(type_, example, examples, within=()):
    """A value of this type with every field set, at every depth."""
    form, inner = form_of(type_)
    if form == "list":
        return [filled(inner, example[0], examples, within)]
    if form == "map":
        return {key: filled(inner, item, examples, within) for key, item in example.items()}
    if form != "struct" or inner in within:
        return example
    return {
        name: filled(member, examples.valid(inner, name), examples, (*within, inner))
        for name, member in members(inner).items()
    }
