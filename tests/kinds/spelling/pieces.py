"""Stand-ins for the pieces that rules are declared with. They note names, and find no errors."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module

from tests.kinds.spelling import ledger
from tests.kinds.spelling.specimens import Specimen

_RULES = "kubestage_registry.rules"


def attempt(hook, *values):
    """Runs a hook as far as it goes. No specimen has to be valid, so any may make it raise."""
    with suppress(Exception):
        if isinstance(result := hook(*values), Iterator):
            list(result)


def _naming(paths, run):
    place = ledger.author()
    for path in paths:
        ledger.declare(place, path)

    def noted(value, *more):
        for path in paths if isinstance(value, Specimen) else ():
            ledger.apply(place, path, value.struct)
        return run(value, *more)

    return noted


def _all_of(*rules):
    def run(value):
        for rule in filter(None, rules):
            attempt(rule, value)
        return []

    return run


def _part(key, rule):
    return lambda obj: None if (value := dict.get(obj, key)) is None else rule(value)


def _object(whole, parts):
    return _naming(list(parts), _all_of(*whole, *(_part(*part) for part in parts.items())))


def _unique(key="", *, at=None):
    item = _naming([key] if key else [], _all_of())
    return lambda items: [error for each in items for error in item(each)]


def replace_pieces():
    structure, updates, defaults, gated, tables = modules = [
        import_module(f"{_RULES}.{name}") for name in ledger.PIECES
    ]
    structure.all_of = structure.first_of = _all_of
    structure.when = lambda condition, then, otherwise=None: _all_of(condition, then, otherwise)
    structure.fields = lambda *whole, **parts: _object(whole, parts)
    structure.union = lambda members, what, needed=True: _object((), members)
    structure.unique = _unique
    structure.by = lambda key, cases, otherwise=None: _naming(
        [key], _all_of(*cases.values(), otherwise)
    )

    def updating(rule, *changes):
        def run(new, old):
            attempt(rule, new)
            for change in changes:
                attempt(change, new, old)
            return []

        return run

    def fields_at(*paths, real=gated.fields_at):
        return gated.Feature(*[_naming(paths, hook) for hook in real(*paths)])

    updates.updating = updating
    updates.immutable = lambda *paths, why="": _naming(paths, lambda new, old: [])
    gated.fields_at = fields_at
    fill, without, value_at = defaults.defaults, defaults.without, tables.value_at
    defaults.defaults = lambda *whole, **parts: _naming(list(parts), fill(*whole, **parts))
    # It drops annotations too.
    defaults.without = lambda *keys: _naming([k for k in keys if "/" not in k], without(*keys))
    tables.value_at = lambda path, default="": _naming([path], value_at(path, default))

    # The rest of the package came with them, and holds rules made of the real pieces.
    for name, module in list(sys.modules.items()):
        if name.startswith(_RULES) and module not in modules:
            del sys.modules[name]
