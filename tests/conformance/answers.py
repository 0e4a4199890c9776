"""The reference's answers, kept on disk by its version and the case."""

import os
import subprocess
from functools import cache
from pathlib import Path

import orjson

from tests.conformance import trial
from tests.conformance.corpus import digest
from tests.harness import launch, messages, program


@cache
def _directory():
    version = subprocess.check_output([program("kube-apiserver"), "--version"], text=True)
    # An answer also depends on the admission plugins that run, and on how it is asked for.
    setup = digest(
        [
            launch.MISSING_ADMISSION_PLUGINS,
            *(Path(each.__file__).read_text() for each in (trial, messages)),
        ]
    )
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return root / "kubestage" / "conformance" / f"{version.split()[-1]}-{setup}"


def reference_outcomes(seed, cases, connect, *flags):
    """`connect` gives the reference's connections, and is only called if an answer is missing."""
    file = _directory() / f"{digest([seed.manifest, flags] if flags else seed.manifest)}.json"
    known = orjson.loads(file.read_bytes()) if file.exists() else {}
    if missing := [case for case in cases if case.key not in known]:
        fresh = trial.Trial(connect(), seed).run(missing)
        # A refused seed or an overloaded server may be a passing state.
        lasting = {
            key: outcome
            for key, outcome in fresh.items()
            if "seed refused" not in outcome and outcome["code"] not in (429, 503, 504)
        }
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_suffix(f".{os.getpid()}")
        draft.write_bytes(orjson.dumps(known | lasting))
        draft.replace(file)
        known |= fresh
    return known
