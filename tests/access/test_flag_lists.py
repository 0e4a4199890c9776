"""A flag that is declared and not listed would be refused, and read only at its default."""

import pkgutil
from importlib import import_module

import pytest

from kubestage.flags import Flag, stage_flags, stage_packages


def declared_in(name):
    module = import_module(name)
    for value in vars(module).values():
        members = value if isinstance(value, tuple) else (value,)
        yield from (each for each in members if isinstance(each, Flag))
    for child in pkgutil.iter_modules(getattr(module, "__path__", ())):
        yield from declared_in(f"{name}.{child.name}")


@pytest.mark.parametrize("stage", stage_packages())
def test_a_stage_lists_each_flag_that_it_declares_once(stage):
    modules = ("kubestage.flags.common", f"{stage_packages()[stage]}.flags")
    declared = {flag.name for module in modules for flag in declared_in(module)}
    listed = [flag.name for module in modules for flag in import_module(module).FLAGS]
    assert sorted(listed) == sorted(declared) == sorted(stage_flags(stage))


def test_someone_elses_stage_need_not_list_them(tmp_path, monkeypatch):
    (package := tmp_path / "their_stage/flags").mkdir(parents=True)
    (package / "more.py").write_text("from kubestage import flags\nX = flags.text('x', '', '')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("kubestage.flags.parse.stage_packages", lambda: {"theirs": "their_stage"})
    assert {"x", "rpc-address"} <= stage_flags("theirs").keys()
