"""The `kubestage` command. Each subcommand is a module with `main(argv) -> int`."""

import importlib
import sys
from collections.abc import Sequence

from kubestage import __version__
from kubestage.local import LocalError

# Only the chosen module is imported, which keeps every command quick to start.
COMMANDS = {
    "up": "start a cluster on this machine",
    "status": "list a local cluster's processes",
    "scale": "change the number of replicas of a local cluster's stages",
    "down": "stop a local cluster; its objects are kept",
    "serve": "run one replica of one stage, as containers do",
    "certs": "make, renew or rotate the keys of a cluster that runs in containers",
    "encryption": "count stored objects by their encryption key, or rewrite them with the newest",
    "why": "say who allowed, changed, denied or slowed a request, or why an object is stuck",
    "who-can": "list who may do something, and through which binding",
    "top": "show how busy each stage is, and which one to scale",
    "completion": "print a script that completes commands and flags in bash or zsh",
}


def main(argv: Sequence[str] | None = None) -> int:
    command, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if command in ("-h", "--help", "help"):
        print(_usage())
        return 0
    if command in ("--version", "version"):
        from kubestage.codec import compiled

        print(f"kubestage {__version__}\ncodec: {compiled.description()}")
        return 0
    if command not in COMMANDS:
        print(f"kubestage: {command!r} is not a command\n\n{_usage()}", file=sys.stderr)
        return 2
    module = importlib.import_module(f"{__name__}.{command.replace('-', '_')}")
    try:
        return int(module.main(rest))
    except LocalError as error:
        print(f"kubestage {command}: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        if error.filename is None:
            raise
        print(f"kubestage {command}: {error.filename}: {error.strerror}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _usage() -> str:
    lines = "\n".join(f"  {name:12}{summary}" for name, summary in COMMANDS.items())
    return (
        "usage: kubestage COMMAND [--help]\n\n"
        f"A Kubernetes API server, split into six stages.\n\n{lines}\n\n"
        "Start with `kubestage up`. `kubestage --version` prints the version."
    )


def sentence(command: str) -> str:
    """What a command does, for the top of its help."""
    return f"{COMMANDS[command][0].upper()}{COMMANDS[command][1:]}."
