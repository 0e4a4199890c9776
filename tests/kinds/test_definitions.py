"""Every kind is listed, written with `kind`, and consistent with itself."""

import pkgutil
import re
from importlib import import_module
from pathlib import Path
from typing import get_type_hints

from kubestage_registry import kinds
from kubestage_registry.order import ORDER
from kubestage_registry.strategy import Options, Strategy
from tests.kinds.installed import every_kind


def test_every_module_of_kinds_is_listed_once():
    names = [each.name for each in pkgutil.iter_modules(kinds.__path__, f"{kinds.__name__}.")]
    assert [ORDER.count(import_module(name).install) for name in names] == [1] * len(names)


def test_options_are_the_fields_of_a_strategy():
    assert get_type_hints(Options) == get_type_hints(Strategy)


def test_no_kind_is_a_bare_strategy():
    package = Path(kinds.__file__).parents[1]
    files = [file for folder in ("kinds", "crds") for file in (package / folder).rglob("*.py")]
    assert [file for file in files if re.search(r"\bStrategy\(", file.read_text())] == []


async def test_strategies_refer_to_what_is_served():
    async with every_kind() as api:
        stored = [each for each in api.catalog if each.resource.storage_prefix]
        assert len(stored) > 80
        for served in stored:
            strategy, gvr = served.strategy, served.resource.gvr
            assert strategy != Strategy(), f"nothing defines {gvr}"
            assert strategy.subresources.keys() <= {"status", *served.subresources}, gvr
            selected = {strategy.indexed_field, *strategy.field_aliases.values()} - {""}
            assert selected <= set(served.family.field_names), gvr
