"""Fuzzes each target in turn, and fails if one crashes, hangs or takes too much memory."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.fuzz import FINDINGS, NAMES, as_bytes, known_inputs, load, sanitizing

_SECONDS_FOR_AN_INPUT = 10
_MEGABYTES = 1024
_SHOWN_LINES = 40


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    add = parser.add_argument
    add("targets", nargs="*", metavar="TARGET", help=f"by default all: {', '.join(NAMES)}")
    add("--seconds", type=int, default=30, help="for each target")
    add("--bytes", type=int, default=4096, help="the longest input")
    add("--seed", type=int, default=0, help="of the mutations; 0 picks one")
    add("--corpus", type=Path, default=Path(".fuzz"), help="where inputs and logs are kept")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(NAMES):
        parser.error(f"there is no target {min(unknown)}; choose from {', '.join(NAMES)}")
    if arguments.seconds < 1:
        parser.error("--seconds must be 1 or more")
    return arguments


def _fuzz(name, arguments):
    """Whether it found nothing."""
    corpus, findings = arguments.corpus / name, FINDINGS / name
    for directory in (corpus, findings):
        directory.mkdir(parents=True, exist_ok=True)
    for label, data in known_inputs(name).items():
        (corpus / label).write_bytes(data)
    words = ("".join(f"\\x{byte:02x}" for byte in as_bytes(word)) for word in load(name).WORDS)
    dictionary, log = corpus.with_suffix(".dict"), corpus.with_suffix(".log")
    dictionary.write_text("".join(f'"{word}"\n' for word in words))
    options = {
        "dict": dictionary,
        "artifact_prefix": f"{findings}/",
        "max_total_time": arguments.seconds,
        "max_len": arguments.bytes,
        "seed": arguments.seed,
        "timeout": _SECONDS_FOR_AN_INPUT,
        "rss_limit_mb": _MEGABYTES,
    }
    command = [
        sys.executable,
        "-m",
        "tests.fuzz.engine",
        name,
        ",".join(load(name).COVERED),
        corpus,
    ]
    command += (f"-{option}={value}" for option, value in options.items())
    environment = dict(os.environ)
    if getattr(load(name), "SANITIZED", False):
        environment |= sanitizing.build(arguments.corpus.absolute() / "sanitized")
    with log.open("wb") as output:
        code = subprocess.call(command, stdout=output, stderr=output, env=environment)
    said = log.read_text(errors="replace")
    if done := not code and re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", said):
        print(f"{name}: {int(done[1]):,} inputs reached {int(done[2]):,} branches", flush=True)
        return True
    print(*said.splitlines()[-_SHOWN_LINES:], f"{name} FAILED; its log is {log}", sep="\n")
    if written := re.search(r"Test unit written to (.*)", said):
        print(f"The input is {written[1]}\nReplay it with: pytest tests/fuzz -k {name}")
    return False


def main():
    arguments = _arguments()
    failed = [name for name in arguments.targets or NAMES if not _fuzz(name, arguments)]
    return f"Findings in: {', '.join(failed)}" if failed else 0


sys.exit(main())
