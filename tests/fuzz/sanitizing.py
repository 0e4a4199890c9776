"""A build of the compiled codec with gcc's checks of addresses and of undefined behaviour."""

import os
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from unittest.mock import patch

_MODULE = "kubestage.codec.walks"
_VARIABLE = "FUZZ_SANITIZED"
# The last flag leaves gcc's runtime out of a shared library: it would take coverage from libFuzzer.
_CHECKS = "-fsanitize=address,undefined -fno-sanitize-recover=all -static-libasan"


def build(folder):
    """Gives the environment of a process that is to use it."""
    import atheris

    from hatch_build import SOURCE, compile_walks

    folder.mkdir(parents=True, exist_ok=True)
    with patch.dict(os.environ, CC="gcc", CFLAGS=_CHECKS, LDFLAGS=_CHECKS):
        built = compile_walks(Path(__file__).parents[2] / SOURCE, folder)
    return {
        _VARIABLE: str(built),
        "LD_PRELOAD": f"{atheris.path()}/asan_with_fuzzer.so libstdc++.so.6",
        # Python's own allocator would hide each object's bounds.
        "PYTHONMALLOC": "malloc",
        # atheris brings clang's runtime, which takes gcc's static variables for duplicates.
        "ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=64:detect_odr_violation=0",
    }


def use_if_built():
    if path := os.environ.get(_VARIABLE):
        spec = spec_from_file_location(_MODULE, path)
        sys.modules[_MODULE] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_MODULE])
        print(f"The codec is {path}", flush=True)
