"""Coverage-guided fuzzing of what reads clients' bytes.

Each module in `targets` has `check(data)`, which raises for a finding; `seeds()`; `WORDS`, its
dictionary; and `COVERED`, the prefixes of the modules whose branches guide the fuzzer. With
`SANITIZED`, it runs against a build of the compiled codec that checks every access to memory.
"""

import importlib
from pathlib import Path

_HERE = Path(__file__).parent
FINDINGS = _HERE / "findings"
NAMES = sorted(file.stem for file in (_HERE / "targets").glob("[!_]*.py"))


def load(name):
    return importlib.import_module(f"tests.fuzz.targets.{name}")


def as_bytes(piece):
    return piece.encode() if isinstance(piece, str) else piece


def known_inputs(name):
    """A target's seeds and past findings, by label."""
    inputs = {f"seed-{n}": as_bytes(seed) for n, seed in enumerate(load(name).seeds())}
    return inputs | {file.name: file.read_bytes() for file in sorted(FINDINGS.glob(f"{name}/*"))}
