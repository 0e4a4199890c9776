"""kubestage-apiserver: every stage in one process, under kube-apiserver's own command line."""

import os
import sys
from collections.abc import Sequence

from kubestage import __version__
from kubestage.local.settings import GivenFlags, as_arguments

_NAME = "kubestage-apiserver"
# kube-apiserver's, where `kubestage serve` has others. It opens no port but the secure one.
_DEFAULTS = {"admin-address": "", "cert-dir": "/var/run/kubernetes", "logging-format": "text"}
_NEEDED = ("service-account-issuer", "service-account-signing-key-file")


def _version(form: str) -> str:
    from kubestage.schema import VERSION

    if form == "raw":
        ordered = {"major": "", "minor": ""} | VERSION
        fields = ", ".join(f'{key[0].upper()}{key[1:]}:"{value}"' for key, value in ordered.items())
        return f"version.Info{{{fields}}}"
    return f"Kubernetes {VERSION['gitVersion']}"


def _help() -> str:
    from kubestage.cli.serve import flags_help
    from kubestage.codec import compiled
    from kubestage.local import EMBEDDED

    return (
        f"A Kubernetes API server: kubestage {__version__}, with all its stages in one process.\n"
        "It takes kube-apiserver's flags, and runs until SIGTERM. "
        f"Its codec is {compiled.description()}.\n\n"
        f"Usage:\n  {_NAME} [flags]\n\nFlags:\n{flags_help(EMBEDDED, _DEFAULTS)}"
    )


def main(argv: Sequence[str] | None = None) -> int:
    argv = [word for word in (sys.argv[1:] if argv is None else argv) if word != "--version=false"]
    if {"-h", "--help"}.intersection(argv):
        print(_help())
        return 0
    for word in argv:
        if word in ("--version", "--version=true", "--version=raw"):
            print(_version(word.partition("=")[2]))
            return 0
    given = GivenFlags(argv)
    if missing := [f"--{name}" for name in _NEEDED if not given.get(name)]:
        print(f"{_NAME}: required, as for kube-apiserver: {', '.join(missing)}", file=sys.stderr)
        return 1
    from kubestage.runtime.embedded import serve_embedded
    from kubestage.runtime.process import GRPC_SETTINGS

    os.environ.update(GRPC_SETTINGS | os.environ)
    return min(serve_embedded([*as_arguments(given.missing_from(_DEFAULTS)), *argv], _NAME), 1)
