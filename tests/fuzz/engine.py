"""Runs one target under atheris: `engine NAME PREFIX,... [libFuzzer's arguments]`."""

import sys
from importlib.util import find_spec
from pathlib import Path

import atheris

from tests.fuzz import load, sanitizing


def _modules(package):
    for folder in map(Path, find_spec(package).submodule_search_locations or ()):
        for file in folder.rglob("*.py"):
            yield ".".join(file.relative_to(folder.parent).with_suffix("").parts)


def main(name, covered, *options):
    sanitizing.use_if_built()
    prefixes = tuple(covered.split(","))
    # atheris includes whole packages only, and instrumenting a large one takes a minute.
    packages = {prefix.partition(".")[0] for prefix in prefixes}
    modules = (each.removesuffix(".__init__") for top in packages for each in _modules(top))
    others = [module for module in modules if not module.startswith(prefixes)]
    with atheris.instrument_imports(include=list(packages), exclude=others):
        check = load(name).check
    if "kubestage.codec" in prefixes:
        # The code for each struct is written while the target runs.
        from kubestage.codec import compiler

        compiler.compile = lambda *source: atheris.patch_code(compile(*source), True)
    atheris.Setup([sys.argv[0], *options], check)
    atheris.Fuzz()


main(*sys.argv[1:])
