"""kubestage completion"""

import argparse
import importlib
import io
import re
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress

from kubestage.cli import COMMANDS
from kubestage.flags import stage_flags, stage_packages

_SCRIPT = """\
_kubestage() {{
  local words
  case "$COMP_CWORD:${{COMP_WORDS[1]}}" in
    1:*) words="{commands}" ;;
{cases}
  esac
  COMPREPLY=($(compgen -W "$words" -- "${{COMP_WORDS[COMP_CWORD]}}"))
}}
complete -o default -F _kubestage kubestage"""


def _words(command: str) -> list[str]:
    """Read from its help, so that a new flag completes without being listed twice."""
    module = importlib.import_module(f"kubestage.cli.{command.replace('-', '_')}")
    with redirect_stdout(io.StringIO()) as shown, suppress(SystemExit):
        module.main(["--help"])
    words = set(re.findall(r"--[a-z][a-z-]+", shown.getvalue()))
    if command in ("up", "serve"):
        words |= {f"--{name}" for stage in stage_packages() for name in stage_flags(stage)}
    return sorted(words | set(stage_packages()) if command in ("serve", "scale") else words)


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="kubestage completion",
        description=COMMANDS["completion"],
        epilog='Put this in the shell\'s start-up file: eval "$(kubestage completion bash)"',
    )
    parser.add_argument("shell", choices=("bash", "zsh"))
    if parser.parse_args(argv).shell == "zsh":
        print("autoload -U +X compinit bashcompinit && compinit && bashcompinit")
    cases = (f'    *:{each}) words="{" ".join(_words(each))}" ;;' for each in COMMANDS)
    print(_SCRIPT.format(commands=" ".join(COMMANDS), cases="\n".join(cases)))
    return 0
