"""Compiles the codec's walks while a wheel is built, if there is a C compiler."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCE = Path("lib/kubestage/codec/walks.py")
_SETUP = """
from Cython.Build import cythonize
from setuptools import Extension, setup

checks = {"boundscheck": True, "initializedcheck": True, "nonecheck": True, "wraparound": False}
walks = Extension("kubestage.codec.walks", ["walks.py"], extra_compile_args=["-O2", "-g0"])
setup(ext_modules=cythonize(walks, compiler_directives=checks, language_level=3))
"""


def compile_walks(source: Path, folder: Path) -> Path:
    """Raises CalledProcessError."""
    shutil.copy(source, folder)
    command = [sys.executable, "-c", _SETUP, "build_ext", "--build-lib=built"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    return next((folder / "built/kubestage/codec").iterdir())


class Compiling(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        source = Path(self.root) / SOURCE
        try:
            built = compile_walks(source, Path(self._scratch.name))
        except subprocess.CalledProcessError as error:
            why = error.stderr.strip().rpartition("\n")[2]
            self.app.display_warning(f"kubestage will run interpreted: {why}")
            return
        if version == "editable":
            # A server that is running keeps the file that it has mapped.
            source.with_name(built.name).unlink(missing_ok=True)
            shutil.copy(built, source.parent)
        else:
            build_data["force_include"][str(built)] = f"kubestage/codec/{built.name}"
            build_data |= {"pure_python": False, "infer_tag": True}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
