"""Tests the wheel on the lowest dependencies that pyproject.toml allows, and on the newest.

`python -m tests.embedded.versions [3.11-lowest ...]`. It needs a package index and uv, so it is
not part of the suite.
"""

import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from tests.embedded.installing import ROOT
from tools.interpreter import interpreter

RUNS = ("3.11-lowest", "3.11-newest", "3.14-lowest", "3.14-newest")

# A minute's worth, chosen for the libraries that they lean on.
TESTS = (
    "tests/access/test_authentication.py",
    "tests/cel",
    "tests/clients/test_tracing.py",
    "tests/codec/test_values.py",
    "tests/discovery/test_documents.py::test_kubectl_explains_fields_in_words",
    "tests/embedded/test_fixtures.py",
    "tests/gateway/test_chain.py",
    "tests/gateway/test_connections.py",
    "tests/rpc/test_calls.py",
    "tests/storage/test_encryption.py",
    "tests/store/test_watch.py::test_watch",
)
TEST_TOOLS = ("httpx[http2]", "hypothesis", "pytest", "pytest-asyncio", "pytest-timeout")

IMPORT_EVERYTHING = """
import importlib, pkgutil, sys
from kubestage.flags import stage_packages

for name in ("kubestage", *stage_packages().values()):
    package = importlib.import_module(name)
    assert package.__file__.startswith(sys.prefix), package.__file__
    for module in pkgutil.walk_packages(package.__path__, f"{name}."):
        # The plugin is imported by pytest, which is not installed yet.
        if module.name not in ("kubestage.__main__", "kubestage.pytest_plugin"):
            importlib.import_module(module.name)
# These are loaded only when chosen.
for name in ("otlp.proto.grpc.trace_exporter", "otlp.proto.http.trace_exporter", "zipkin.json"):
    importlib.import_module(f"opentelemetry.exporter.{name}")
"""


def lowest_pins():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for requirement in project["dependencies"]:
        if not (bound := re.match(r"([\w-]+)[>=]=([\w.]+)", requirement)):
            sys.exit(f"{requirement} has no lower bound in pyproject.toml")
        yield "==".join(bound.groups())


def try_out(name, folder):
    def run(*command, cwd=folder):
        subprocess.run(command, cwd=cwd, check=True)

    version, _, choice = name.partition("-")
    uv, python = (sys.executable, "-m", "uv", "--quiet"), folder / name / "bin/python"
    install = (*uv, "pip", "install", "--python", python, "--only-binary=:all:")
    pins = list(lowest_pins()) if choice == "lowest" else []
    run(*uv, "venv", "--python", interpreter(version), folder / name)
    # Each Python builds a wheel of its own, since the codec is compiled for it.
    run(*install, "--no-binary=kubestage", ROOT, *pins)
    run(python, "-c", IMPORT_EVERYTHING)
    run(*install, *TEST_TOOLS, *pins)
    # The checkout's root holds the tests, and none of the wheel's packages.
    run(python, "-m", "tests.embedded.installing", "installed", cwd=ROOT)
    run(python, "-m", "pytest", "--quiet", "-p", "no:cacheprovider", *TESTS, cwd=ROOT)


def main(names):
    if unknown := set(names) - set(RUNS):
        sys.exit(f"there is no run {', '.join(sorted(unknown))}; the runs are {', '.join(RUNS)}")
    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            print(f"== {name}", flush=True)
            try:
                try_out(name, Path(scratch))
            except subprocess.CalledProcessError:
                failed.append(name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")
    print(f"passed: {', '.join(names)}")


if __name__ == "__main__":
    main(sys.argv[1:] or RUNS)
